package wordzip

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	minMatch = 3
	hashBits = 12
	wordSize = 8
	// These shifts leave a number's low five bytes, and its top three.
	lowShift, topShift = 24, 40
)

// matcher cuts one block into literals and matches. No match reaches outside the block.
type matcher struct {
	// The latest number with each hash of its low five bytes, and of its top three.
	// Decimal fractions often repeat the first, and neighbours the second.
	byLow, byTop [1 << hashBits]int32

	block []byte
	done  int // how much of block is accounted for
	// recent is the decoder's three repeat offsets, or zero where they are not known.
	recent    [3]int
	literals  []byte
	sequences []sequence
	counts    [3]histogram
}

func hash(v uint64) uint64 { return v * 0x9e3779b97f4a7c15 >> (64 - hashBits) }

func load64(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at : at+8]) }

// match works through a block that lies at base, and returns the marks beyond it.
func (m *matcher) match(block []byte, base int, marks []int32) []int32 {
	m.block, m.done, m.recent, m.counts = block, 0, [3]int{}, [3]histogram{}
	m.literals, m.sequences = slices.Grow(m.literals[:0], len(block)+wordSize), m.sequences[:0]
	if len(marks) > 0 {
		clear(m.byLow[:])
		clear(m.byTop[:])
	}
	for ; len(marks) > 0 && int(marks[0])+wordSize <= base+len(block); marks = marks[1:] {
		at := int(marks[0]) - base
		if at <= 0 {
			continue
		}
		word := load64(block, at)
		lowSlot, topSlot := &m.byLow[hash(word<<lowShift)], &m.byTop[hash(word>>topShift)]
		low, top := int(*lowSlot), int(*topSlot)
		*lowSlot, *topSlot = int32(at), int32(at)
		if (load64(block, low)^word)<<lowShift == 0 && at >= m.done && low < at {
			m.emit(at, at-low)
		}
		if (load64(block, top)^word)>>topShift == 0 && at+wordSize-minMatch >= m.done && top < at {
			m.emit(at+wordSize-minMatch, at-top)
		}
	}
	m.literals, m.block = append(m.literals, block[m.done:]...), nil
	return marks
}

// emit records a match of three bytes or more at that place, grown both ways.
func (m *matcher) emit(at, offset int) {
	block, end := m.block, at+minMatch
	for at > m.done && at > offset && block[at-1] == block[at-1-offset] {
		at--
	}
	for end+wordSize <= len(block) {
		differ := load64(block, end) ^ load64(block, end-offset)
		if end += bits.TrailingZeros64(differ) / 8; differ != 0 {
			break
		}
	}
	literals := at - m.done
	if n := len(m.literals); literals <= wordSize && m.done+wordSize <= len(block) {
		m.literals = binary.LittleEndian.AppendUint64(m.literals, load64(block, m.done))[:n+literals] // spares a call
	} else {
		m.literals = append(m.literals, block[m.done:at]...)
	}
	s := newSequence(literals, end-at, m.offsetValue(offset, literals))
	m.done, m.sequences = end, append(m.sequences, s)
	m.counts[0][s.literalCode()]++
	m.counts[1][s.offsetCode()]++
	m.counts[2][s.lengthCode()]++
}

// offsetValue returns what stands for an offset: 1 to 3 for a recent one, counted from the
// second if there are no literals, or else the offset plus 3.
func (m *matcher) offsetValue(offset, literals int) int {
	r, first := &m.recent, min(literals, 1)
	switch {
	case offset == r[0] && literals > 0:
		return 1
	case offset == r[1]:
		r[0], r[1] = offset, r[0]
		return first + 1
	case offset == r[2]:
		r[0], r[1], r[2] = offset, r[0], r[1]
		return first + 2
	default:
		r[0], r[1], r[2] = offset, r[0], r[1]
		return offset + 3
	}
}
