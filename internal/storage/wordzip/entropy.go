package wordzip

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	tableLog  = 8
	tableSize = 1 << tableLog
	maxCodes  = 64
)

type histogram [maxCodes]int

// normalize scales the counts to add up to tableSize, keeping each that is not zero.
func (h *histogram) normalize() {
	h[0], h[1] = max(h[0], 1), max(h[1], 1) // a table needs two codes
	total, spare, commonest := 0, tableSize, 0
	for code, n := range h {
		total, spare = total+n, spare-min(n, 1)
		if n > h[commonest] {
			commonest = code
		}
	}
	left := tableSize
	for code, n := range h {
		if n > 0 {
			h[code] = 1 + n*spare/total
			left -= h[code]
		}
	}
	h[commonest] += left
}

// describe appends normalized counts as the format's table description.
func (h *histogram) describe(dst []byte) []byte {
	w, out := newBitWriter(dst, 2*maxCodes)
	w = w.add(tableLog-5, 4)
	for code, left := 0, tableSize+1; left > 1; {
		// A value takes as many bits as the greatest still possible, and small ones one fewer.
		n, width := h[code], bits.Len(uint(left))
		value, short := n+1, 1<<width-1-left
		if value >= 1<<(width-1) {
			value += short
		} else if value < short {
			width--
		}
		w = w.add(uint64(value), uint8(width))
		code, left = code+1, left-n
		if n == 0 {
			zeros := slices.IndexFunc(h[code:], func(n int) bool { return n > 0 })
			for code += zeros; zeros >= 0; zeros -= 3 {
				w = w.add(uint64(min(zeros, 3)), 2)
			}
		}
		w = w.flush(out)
	}
	return w.finish(out)
}

// table is a finite state entropy coder. Its states run from tableSize to twice that.
type table struct {
	// states lists each code's states, code by code.
	states [tableSize]uint16
	codes  [maxCodes]struct {
		first, count uint32
		// bias, added to a state, leaves in its high half how many bits must go out.
		bias uint32
	}
}

// build fits t to h, and appends its description.
func (t *table) build(dst []byte, h *histogram) []byte {
	const stride = tableSize/2 + tableSize/8 + 3
	h.normalize()
	var owners [tableSize]uint8
	var next [maxCodes]int
	placed := 0
	for code, n := range h {
		most := tableLog - max(bits.Len(uint(max(n-1, 0)))-1, 0)
		c := &t.codes[code]
		c.first, c.count, c.bias, next[code] = uint32(placed), uint32(n), uint32(most<<16-n<<most), placed
		for range n {
			owners[placed*stride%tableSize] = uint8(code)
			placed++
		}
	}
	for state, code := range owners {
		t.states[next[code]] = uint16(tableSize + state)
		next[code]++
	}
	return h.describe(dst)
}

func (t *table) start(code uint8) uint32 { return uint32(t.states[t.codes[code].first]) }

// step writes the low bits of a state, and returns the state that has code.
func (t *table) step(w bitWriter, state uint32, code uint8) (bitWriter, uint32) {
	c := &t.codes[code%maxCodes]
	n := (state + c.bias) >> 16 & 31
	return w.add(uint64(state&(1<<n-1)), uint8(n)), uint32(t.states[uint8(state>>n+c.first-c.count)])
}

// bitWriter writes bits into a buffer, lowest first. It is small, and passed by value, so
// that it stays in registers.
type bitWriter struct {
	end     int
	pending uint64
	n       uint8
}

// newBitWriter returns a writer that appends to dst, and a buffer with room for it.
func newBitWriter(dst []byte, room int) (w bitWriter, buffer []byte) {
	buffer = slices.Grow(dst, room+2*wordSize)
	return bitWriter{end: len(dst)}, buffer[:cap(buffer)]
}

// add takes n bits. No more than 56 may be added between flushes.
func (w bitWriter) add(v uint64, n uint8) bitWriter {
	return bitWriter{w.end, w.pending | v<<(w.n&63), w.n + n}
}

func (w bitWriter) flush(buffer []byte) bitWriter {
	binary.LittleEndian.PutUint64(buffer[w.end:w.end+wordSize], w.pending)
	return bitWriter{w.end + int(w.n/8), w.pending >> (w.n & 56), w.n % 8}
}

// finish pads the last byte with zeros and returns the output.
func (w bitWriter) finish(buffer []byte) []byte { return buffer[:w.add(0, 7).flush(buffer).end] }
