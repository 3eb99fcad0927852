package wordzip

import "math/bits"

// sequence is some literals and then a match, as the format's three codes and the bits
// that refine them.
type sequence struct {
	extra uint64
	// codes holds a byte each: the three codes, and how many bits of extra count.
	codes uint32
}

func (s sequence) literalCode() uint8 { return uint8(s.codes) % maxCodes }
func (s sequence) lengthCode() uint8  { return uint8(s.codes>>8) % maxCodes }
func (s sequence) offsetCode() uint8  { return uint8(s.codes>>16) % maxCodes }
func (s sequence) extraBits() uint8   { return uint8(s.codes >> 24) }

// A length's first codes stand for themselves. Each further one stands for a range of so many bits.
const directLiterals, directLengths = 16, 32

var (
	literalWidths = []int{1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
	lengthWidths  = []int{1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}
)

func codeLength(n, direct int, widths []int) (code int, extra uint64, width int) {
	if n < direct {
		return n, 0, 0
	}
	for n -= direct; n >= 1<<widths[code]; code++ {
		n -= 1 << widths[code]
	}
	return direct + code, uint64(n), widths[code]
}

func newSequence(literals, length, offset int) sequence {
	literalCode, extra, width := codeLength(literals, directLiterals, literalWidths)
	lengthCode, more, moreWidth := codeLength(length-minMatch, directLengths, lengthWidths)
	extra, width = extra|more<<(width&63), width+moreWidth
	offsetCode := (bits.Len(uint(offset)) - 1) & 63
	extra, width = extra|uint64(offset-1<<offsetCode)<<(width&63), width+offsetCode
	return sequence{extra, uint32(literalCode | lengthCode<<8 | offsetCode<<16 | width<<24)}
}
