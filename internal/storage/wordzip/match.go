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

	candidates []candidate
	// recent is the decoder's three repeat offsets, or zero where they are not known.
	recent    [3]int
	literals  []byte
	sequences []sequence
	counts    [3]histogram
}

func hash(v uint64) uint64 { return v * 0x9e3779b97f4a7c15 >> (64 - hashBits) }

func load64(b []byte, at int) uint64 { return binary.LittleEndian.Uint64(b[at : at+8]) }

// candidate is a place where three bytes or more repeat those offset before.
type candidate struct{ at, offset int32 }

// match works through a block that lies at base, and returns the marks beyond it.
func (m *matcher) match(block []byte, base int, marks []int32) []int32 {
	n, _ := slices.BinarySearch(marks, int32(base+len(block)-wordSize+1))
	m.emit(block, m.find(block, base, marks[:n]))
	return marks[n:]
}

// find looks each number up. Whether one repeats is a matter of chance, so it writes
// every candidate and counts only the real ones, rather than branch.
func (m *matcher) find(block []byte, base int, marks []int32) []candidate {
	if len(marks) == 0 {
		return nil
	}
	clear(m.byLow[:])
	clear(m.byTop[:])
	m.candidates = slices.Grow(m.candidates[:0], 2*len(marks))
	found, n := m.candidates[:2*len(marks)], 0
	for _, mark := range marks {
		at := mark - int32(base)
		if at <= 0 {
			continue
		}
		word := load64(block, int(at))
		lowSlot, topSlot := &m.byLow[hash(word<<lowShift)], &m.byTop[hash(word>>topShift)]
		low, top := *lowSlot, *topSlot
		*lowSlot, *topSlot = at, at
		found[n] = candidate{at, at - low}
		n += isZero((load64(block, int(low)) ^ word) << lowShift)
		found[n] = candidate{at + wordSize - minMatch, at - top}
		n += isZero((load64(block, int(top)) ^ word) >> topShift)
	}
	return found[:n]
}

func isZero(v uint64) int {
	if v == 0 {
		return 1
	}
	return 0
}

// emit grows each candidate both ways, and records those that no earlier one has covered.
func (m *matcher) emit(block []byte, candidates []candidate) {
	m.recent, m.counts = [3]int{}, [3]histogram{}
	literals := slices.Grow(m.literals[:0], len(block)+wordSize)[:len(block)+wordSize]
	sequences := slices.Grow(m.sequences[:0], len(candidates))
	done, kept := 0, 0
	for _, c := range candidates {
		at, offset := int(c.at), int(c.offset)
		if at < done || offset <= 0 {
			continue
		}
		end := at + minMatch
		for end+wordSize <= len(block) {
			differ := load64(block, end) ^ load64(block, end-offset)
			end += bits.TrailingZeros64(differ) >> 3
			if differ != 0 {
				break
			}
		}
		if at-offset >= wordSize {
			at -= min(at-done, bits.LeadingZeros64(load64(block, at-wordSize)^load64(block, at-offset-wordSize))>>3)
		}
		if at-done <= wordSize && done+wordSize <= len(block) {
			binary.LittleEndian.PutUint64(literals[kept:kept+wordSize], load64(block, done)) // spares a call
		} else {
			copy(literals[kept:], block[done:at])
		}
		s := newSequence(at-done, end-at, m.offsetValue(offset, at-done))
		kept, done, sequences = kept+at-done, end, append(sequences, s)
		m.counts[0][s.literalCode()]++
		m.counts[1][s.offsetCode()]++
		m.counts[2][s.lengthCode()]++
	}
	m.literals, m.sequences = append(literals[:kept], block[done:]...), sequences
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
