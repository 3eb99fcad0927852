package manifest

import (
	"strconv"

	"github.com/shapeloom/shapeloom/schemas"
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
	ID  CellID      `json:"id"`
	Box schemas.Box `json:"box"`
	// Indivisible is the cell's weight when it last could not be divided because
	// its shapes coincide. That is not tried again until it has doubled.
	Indivisible int64 `json:"indivisible,omitempty"`
}

// Layout is the cells that shapes are keyed by.
type Layout struct {
	Cells []Cell `json:"cells"`
	// NextID is above every id that the index has used.
	NextID CellID `json:"nextId"`
	// Fixed marks cells that the user supplied. They need not tile the plane, and are never divided.
	Fixed bool `json:"fixed,omitempty"`
}

// Key returns the cell's key on the shuffle topic: its id in decimal.
func (c CellID) Key() []byte { return strconv.AppendInt(nil, int64(c), 10) }

// ParseCellKey reverses CellID.Key.
func ParseCellKey(key []byte) (CellID, error) {
	id, err := strconv.ParseInt(string(key), 10, 32)
	return CellID(id), err
}

// Partition returns the cell's shuffle partition, out of n.
func (c CellID) Partition(n int32) int32 { return (int32(c)%n + n) % n }
