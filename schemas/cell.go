package schemas

import (
	"encoding/base64"
	"encoding/binary"
)

// CellID names a cell. An id is never reused.
type CellID int32

// The reserved cells, which no layout holds and no spatial query touches.
const (
	// NullCell holds the rows whose geometry is null or empty.
	NullCell CellID = -1
	// RejectCell holds the rejects. Its segments are not part of the Delta table.
	RejectCell CellID = -2
)

// Cell is a rectangle of a layout. Its lower edges are closed and its upper
// edges open. An unbounded edge lies on the edge of Plane.
type Cell struct {
	ID  CellID `json:"id"`
	Box Box    `json:"box"`
	// Indivisible is the cell's weight when a split last failed because its
	// shapes coincide. No split is tried until it has doubled.
	Indivisible int64 `json:"indivisible,omitempty"`
}

// Layout is the cells that shapes are keyed by.
type Layout struct {
	Cells []Cell `json:"cells"`
	// NextID is above every id that the index has used.
	NextID CellID `json:"nextId"`
	// Fixed marks cells that the user supplied. They need not tile the plane, and never split.
	Fixed bool `json:"fixed,omitempty"`
}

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
