package protocol

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// Offsets is a set of one partition's offsets, as ranges in order.
type Offsets []schemas.Range

// Add adds r, which must not lie before any that s has.
func (s *Offsets) Add(r schemas.Range) {
	last := len(*s) - 1
	switch {
	case r.Len() == 0:
	case last >= 0 && (*s)[last].End == r.Start:
		(*s)[last].End = r.End
	default:
		*s = append(*s, r)
	}
}

// Overlaps reports whether s has an offset in r.
func (s Offsets) Overlaps(r schemas.Range) bool {
	i, _ := slices.BinarySearchFunc(s, r.Start+1, func(have schemas.Range, end schemas.Offset) int { return int(have.End - end) })
	return i < len(s) && s[i].Clip(r).Len() > 0
}

// Holds reports whether s has o.
func (s Offsets) Holds(o schemas.Offset) bool { return s.Overlaps(schemas.Range{Start: o, End: o + 1}) }

// MarshalText packs the ranges, of which a topic with transactions has millions.
func (s Offsets) MarshalText() ([]byte, error) {
	var packed []byte
	var at schemas.Offset
	for _, r := range s {
		packed = binary.AppendUvarint(binary.AppendUvarint(packed, uint64(r.Start-at)), uint64(r.Len()))
		at = r.End
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText reverses MarshalText.
func (s *Offsets) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*s = nil
	for at := schemas.Offset(0); len(packed) > 0; {
		gap, n := binary.Uvarint(packed)
		length, m := binary.Uvarint(packed[max(n, 0):])
		if n <= 0 || m <= 0 {
			return errors.New("a set of offsets is cut short")
		}
		r := schemas.Range{Start: at + schemas.Offset(gap), End: at + schemas.Offset(gap+length)}
		*s, at, packed = append(*s, r), r.End, packed[n+m:]
	}
	return nil
}

// Unread is what a replay could not read again. Stored rows from there would be lost.
type Unread struct {
	// Absent offsets hold no record: compaction removed it, or there never was one.
	Absent Offsets `json:"absent,omitzero"`
	// Rejected records gave rejects and no row.
	Rejected Offsets `json:"rejected,omitzero"`
}
