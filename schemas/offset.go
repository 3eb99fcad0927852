package schemas

import "fmt"

// Offset is a position in one partition of a topic.
type Offset int64

// Range is the offsets from Start up to, but without, End.
type Range struct {
	Start Offset `json:"start"`
	End   Offset `json:"end"`
}

// Len returns how many offsets r spans.
func (r Range) Len() int64 { return int64(max(r.End-r.Start, 0)) }

// Holds reports whether o lies in r.
func (r Range) Holds(o Offset) bool { return r.Start <= o && o < r.End }

// Clip returns the part of r that lies in o. Its Len is 0 if there is none.
func (r Range) Clip(o Range) Range { return Range{max(r.Start, o.Start), min(r.End, o.End)} }

// Union returns the least range that holds r and o.
func (r Range) Union(o Range) Range {
	switch {
	case r.Len() == 0:
		return o
	case o.Len() == 0:
		return r
	}
	return Range{min(r.Start, o.Start), max(r.End, o.End)}
}

func (r Range) String() string { return fmt.Sprintf("[%d, %d)", r.Start, r.End) }

// Split is a range of one source partition, which one attempt reads.
type Split struct {
	Partition int32 `json:"partition"`
	Range
	// Again marks a replayed range, whose records the index has counted already.
	Again bool `json:"again,omitempty"`
}

// Version numbers the commits of an index. Version 0 holds its settings and no rows.
type Version int64
