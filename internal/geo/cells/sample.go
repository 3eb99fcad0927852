package cells

import (
	"encoding/base64"
	"encoding/binary"
)

// Sample is the centre of a shape's box, and the bytes of rows it stands for.
type Sample struct {
	X, Y   float64
	Weight float64
}

// Samples travel as base64, which costs a fraction of printing each number.
type Samples []Sample

// MarshalText packs the samples.
func (s Samples) MarshalText() ([]byte, error) {
	packed, err := binary.Append(nil, binary.LittleEndian, []Sample(s))
	return base64.StdEncoding.AppendEncode(nil, packed), err
}

// UnmarshalText reverses MarshalText.
func (s *Samples) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		*s = make(Samples, len(packed)/binary.Size(Sample{}))
		_, err = binary.Decode(packed, binary.LittleEndian, []Sample(*s))
	}
	return err
}
