package segment

import (
	"math"
	"slices"
)

// A leaf aims at leafRows rows or its budget of bytes, whichever is less: small enough
// to decode in tens of microseconds, large enough to compress and to dwarf its headers.
const (
	leafRows        = 1024
	leafBytes       = 64 << 10
	leafColumnBytes = 2 << 10 // wide rows get this much for each column instead
	groupLeaves     = 64
	groupBytes      = 16 << 20
	pivotSample     = 63
)

// entry is one row while it is packed. It holds no pointer, so the collector skips it,
// and no array, so the compiler keeps it in registers.
type entry struct {
	// centre has the sort keys of x and y, in its low and high half.
	centre       uint64
	batch, start uint32
	size         uint32
}

// span is the entries of one node.
type span struct {
	entries []entry
	bytes   int64
}

// add appends e. When s is full, it makes room for all of total bytes at the rate so far,
// since doubling would waste as much again.
func (s *span) add(e entry, total int64) {
	if n := len(s.entries); n == cap(s.entries) && n >= leafRows {
		s.entries = slices.Grow(s.entries, int(min(float64(total-s.bytes)/float64(s.bytes), 64)*float64(n)))
	}
	s.entries, s.bytes = append(s.entries, e), s.bytes+int64(e.size)
}

// treeBuilder builds the tree top-down, cutting each node in two across its longer side, so
// that every level is tight. Cuts are stable: a leaf keeps its rows in the order they
// came in, which makes offsets, times and serial numbers cheap to store.
type treeBuilder struct {
	leafBytes int64
	scratch   []entry
}

// groups cuts all the rows into row groups.
func (t *treeBuilder) groups(dst []span, all span) []span {
	return t.cut(dst, all, groupLeaves*leafRows, min(groupLeaves*t.leafBytes, groupBytes))
}

// leaves cuts a row group into leaves.
func (t *treeBuilder) leaves(dst []span, group span) []span {
	return t.cut(dst, group, leafRows, t.leafBytes)
}

// cut appends parts of s that each hold about that many rows or bytes, and under one and
// a half times as many unless they hold one row.
func (t *treeBuilder) cut(dst []span, s span, rows, bytes int64) []span {
	n := len(s.entries)
	parts := int(math.Round(max(float64(n)/float64(rows), float64(s.bytes)/float64(bytes))))
	switch {
	case n == 0:
		return dst
	case n == 1 || parts <= 1:
		return append(dst, s)
	}
	axis, pivot := choosePivot(s.entries, float64(parts/2)/float64(parts))
	low, high := t.divide(s, axis, pivot)
	return t.cut(t.cut(dst, low, rows, bytes), high, rows, bytes)
}

func centreOf(x, y float64) uint64 {
	return uint64(sortKey(float32(x))) | uint64(sortKey(float32(y)))<<32
}

// sortKey returns an integer that sorts as f does.
func sortKey(f float32) uint32 {
	bits := math.Float32bits(f)
	return bits ^ (uint32(int32(bits)>>31) | 1<<31)
}

func unsortKey(key uint32) float32 {
	return math.Float32frombits(key ^ (uint32(int32(^key)>>31) | 1<<31))
}

func (e entry) key(axis int) uint32 { return uint32(e.centre >> (32 * axis & 32)) }

// rank orders entries along an axis. Ties go by position, so that coincident shapes
// divide evenly too.
func (e entry) rank(axis, position int) uint64 { return uint64(e.key(axis))<<32 | uint64(position) }

// choosePivot returns the longer axis of a sample, and the rank below which lies about
// that share of the entries: never none, and never all.
func choosePivot(entries []entry, share float64) (axis int, pivot uint64) {
	var positions [pivotSample]int
	n := min(len(entries), pivotSample)
	stride := len(entries) / n
	low, high := [2]uint32{math.MaxUint32, math.MaxUint32}, [2]uint32{}
	for i := range n {
		// The jitter keeps the sample from falling in step with gridded input.
		positions[i] = i*len(entries)/n + int(uint32(i)*2654435761>>8)%stride
		for a := range low {
			c := entries[positions[i]].key(a)
			low[a], high[a] = min(low[a], c), max(high[a], c)
		}
	}
	if unsortKey(high[1])-unsortKey(low[1]) > unsortKey(high[0])-unsortKey(low[0]) {
		axis = 1
	}
	var ranks [pivotSample]uint64
	for i, at := range positions[:n] {
		ranks[i] = entries[at].rank(axis, at)
	}
	slices.Sort(ranks[:n])
	return axis, ranks[max(1, int(share*float64(n)))]
}

// divide moves the entries that rank below pivot to the front, keeping both sides in order.
func (t *treeBuilder) divide(s span, axis int, pivot uint64) (low, high span) {
	entries := s.entries
	t.scratch = resize(t.scratch, len(entries))
	above, below, bytes := t.scratch, 0, int64(0)
	for i, e := range entries {
		// Each entry is written to both sides and kept on one, since no branch
		// predictor can guess which.
		take := 0
		if e.rank(axis, i) < pivot {
			take = 1
		}
		bytes += int64(take) * int64(e.size)
		above[i-below], entries[below] = e, e
		below += take
	}
	copy(entries[below:], above)
	return span{entries[:below], bytes}, span{entries[below:], s.bytes - bytes}
}

// resize returns s with length n and undefined contents.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
