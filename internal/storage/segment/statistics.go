package segment

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// bounds are the least and the greatest of some numbers, as keys: see key. With no
// numbers, low is above high.
type bounds struct{ low, high int64 }

var noBounds = bounds{math.MaxInt64, math.MinInt64}

func (b bounds) union(o bounds) bounds { return bounds{min(b.low, o.low), max(b.high, o.high)} }

// magnitude returns the bits of a word that a float's sign is not in, or none for an integer.
func (v *values) magnitude() int64 {
	switch v.physical {
	case format.Float:
		return math.MaxInt32
	case format.Double:
		return math.MaxInt64
	default:
		return 0
	}
}

// key turns a word into an integer that sorts as its number does, NaNs outermost, and back.
func key(word, magnitude int64) int64 { return word ^ (word >> 63 & magnitude) }

func (v *values) bounds(i, j int) bounds {
	if v.physical == format.ByteArray {
		return noBounds
	}
	b, magnitude := noBounds, v.magnitude()
	for _, w := range v.words[i:j] {
		k := key(w, magnitude)
		b = b.union(bounds{k, k})
	}
	return b
}

// statistics returns bounds as Parquet holds them, or nil if they cover nothing, or a NaN.
func (v *values) statistics(b bounds) (low, high []byte) {
	magnitude, infinity := v.magnitude(), int64(math.Float64bits(math.Inf(1)))
	if v.physical == format.Float {
		infinity = int64(math.Float32bits(float32(math.Inf(1))))
	}
	if b.low > b.high || magnitude != 0 && (b.low < ^infinity || b.high > infinity) {
		return nil, nil
	}
	// Parquet asks that a bound of zero cover both zeros.
	if magnitude != 0 && b.low == 0 {
		b.low = -1
	}
	if magnitude != 0 && b.high == -1 {
		b.high = 0
	}
	width := v.width()
	if v.physical == format.Boolean {
		width = 1
	}
	both := binary.LittleEndian.AppendUint64(make([]byte, 0, 16), uint64(key(b.low, magnitude)))
	both = binary.LittleEndian.AppendUint64(both, uint64(key(b.high, magnitude)))
	return both[:width], both[8:][:width]
}

// statisticWord returns the word of one of those bounds.
func statisticWord(b []byte) int64 {
	var word [8]byte
	unused := 64 - 8*copy(word[:], b)
	return int64(binary.LittleEndian.Uint64(word[:])) << unused >> unused
}

// measure finds the bounds of each leaf, and of the whole column.
func (c *column) measure(cuts []int) {
	c.leaves, c.whole = c.leaves[:0], noBounds
	for leaf, end := range cuts[1:] {
		c.leaves = append(c.leaves, c.bounds(c.before(cuts[leaf]), c.before(end)))
		c.whole = c.whole.union(c.leaves[leaf])
	}
}

// pageBounds returns the bounds of each leaf's values, or false if a leaf has none. An
// indexed column has a value in all of a group's rows, or in none.
func (c *column) pageBounds() (index format.ColumnIndex, ok bool) {
	n := len(c.leaves)
	index = format.ColumnIndex{
		NullPages: make([]bool, n), NullCounts: make([]int64, n), MinValues: make([][]byte, n), MaxValues: make([][]byte, n),
	}
	for leaf, b := range c.leaves {
		index.MinValues[leaf], index.MaxValues[leaf] = c.statistics(b)
		if index.MinValues[leaf] == nil {
			return index, false
		}
	}
	return index, true
}
