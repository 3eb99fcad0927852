package protocol

import "encoding/binary"

// StampHeader is the one header of a shuffle or control record.
const StampHeader = "shapeloom"

// Stamp ties a record to its writer's sequence, so that a reader can drop what a
// retry doubled, and join what was too large for one record.
type Stamp struct {
	// Writer is the id of an attempt, or of a control message.
	Writer string
	// Sequence counts the writer's records in one partition, from 0.
	Sequence uint32
	// More says that the value goes on in the next record.
	More bool
}

// Bytes returns s as a header's value.
func (s Stamp) Bytes() []byte {
	b := binary.BigEndian.AppendUint32([]byte(s.Writer), s.Sequence)
	if s.More {
		return append(b, 1)
	}
	return append(b, 0)
}

// ParseStamp reverses Stamp.Bytes.
func ParseStamp(b []byte) (Stamp, bool) {
	n := len(b) - 5
	if n < 0 {
		return Stamp{}, false
	}
	return Stamp{string(b[:n]), binary.BigEndian.Uint32(b[n:]), b[n+4] != 0}, true
}
