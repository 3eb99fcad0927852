// Package wordzip compresses floating-point numbers into ordinary Zstandard frames
// (RFC 8878), which any decoder reads.
//
// Neighbouring coordinates share their top three bytes. The format can say so in a bit or
// two, but general compressors look for matches of five bytes or more, at every position.
// Told where the numbers lie, this one looks only there, and so is both quicker and tighter.
// It knows nothing of Parquet or geometry.
package wordzip

import (
	"encoding/binary"
	"math/bits"

	"github.com/klauspost/compress/huff0"
)

const (
	blockSize = 128 << 10
	// The magic number, a flag for four bytes of content size, and a window of one block.
	frameHeader = "\x28\xb5\x2f\xfd\x80\x38"

	rawBlock, compressedBlock    = 0, 2
	rawLiterals, huffmanLiterals = 0, 2
	longLiteralsHeader           = 3 << 2
	// Fewer literals than this cannot pay for a Huffman table.
	minHuffman = 256
)

// Encoder holds the buffers that compression needs. The zero Encoder is ready.
type Encoder struct {
	// RawLiterals skips the Huffman coding of what matches nothing.
	RawLiterals bool

	matcher
	huffman huff0.Scratch
	tables  [3]table
}

// Append appends src, which is under 2 GiB, as one frame. marks holds, in ascending order,
// where little-endian 64-bit numbers start. Wrong marks cost only compression.
func (e *Encoder) Append(dst, src []byte, marks []int32) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, frameHeader...), uint32(len(src)))
	for start, last := 0, false; !last; start += blockSize {
		block := src[start:min(start+blockSize, len(src))]
		last = start+len(block) == len(src)
		marks = e.match(block, start, marks)

		body, kind := len(dst)+3, compressedBlock
		dst = e.appendSequences(e.appendLiterals(append(dst, 0, 0, 0)))
		if len(dst)-body >= len(block) {
			dst, kind = append(dst[:body], block...), rawBlock
		}
		header := (len(dst)-body)<<3 | kind<<1
		if last {
			header |= 1
		}
		appendLittle(dst[:body-3], uint64(header), 3)
	}
	return dst
}

func appendLittle(dst []byte, v uint64, size int) []byte {
	for i := range size {
		dst = append(dst, byte(v>>(8*i)))
	}
	return dst
}

func (e *Encoder) appendLiterals(dst []byte) []byte {
	const codedHeader = 5
	size := uint64(len(e.literals))
	if !e.RawLiterals && size >= minHuffman {
		// An error says that coding gains nothing.
		if coded, err := e.appendCoded(appendLittle(dst, 0, codedHeader)); err == nil && len(coded)-len(dst) < len(e.literals) {
			appendLittle(coded[:len(dst)], huffmanLiterals|longLiteralsHeader|size<<4|uint64(len(coded)-len(dst)-codedHeader)<<22, codedHeader)
			return coded
		}
	}
	return append(appendLittle(dst, rawLiterals|longLiteralsHeader|size<<4, 3), e.literals...)
}

// appendCoded appends a Huffman table and the literals in its code. Most of the time
// would go to sorting the near-equal counts of mantissa bytes, so each share is first
// rounded to a power of two, as the code's lengths will be anyway.
func (e *Encoder) appendCoded(dst []byte) ([]byte, error) {
	var counts [256]uint32
	for _, b := range e.literals {
		counts[b]++
	}
	const whole, sqrt2 = 1 << 11, 1.4142
	scale := whole * sqrt2 / float32(len(e.literals))
	for b, n := range counts {
		counts[b] = min(n, 1) << bits.Len32(uint32(float32(n)*scale)>>1)
	}
	err := e.huffman.BuildCTable(&counts)
	if err == nil {
		dst, err = e.huffman.AppendTable(dst)
	}
	if err != nil {
		return nil, err
	}
	e.huffman.Reuse = huff0.ReusePolicyMust
	coded, _, err := huff0.Compress4X(e.literals, &e.huffman)
	return append(dst, coded...), err
}

// appendSequences appends the sequences section: three tables, and one stream of bits that
// is read backwards.
func (e *Encoder) appendSequences(dst []byte) []byte {
	const describedTables = 2<<6 | 2<<4 | 2<<2
	switch n := len(e.sequences); {
	case n == 0:
		return append(dst, 0)
	case n < 0x80:
		dst = append(dst, byte(n), describedTables)
	case n < 0x7f00:
		dst = append(dst, byte(n>>8|0x80), byte(n), describedTables)
	default:
		dst = append(dst, 0xff, byte(n-0x7f00), byte((n-0x7f00)>>8), describedTables)
	}
	literals, offsets, lengths := &e.tables[0], &e.tables[1], &e.tables[2]
	for i := range e.tables {
		dst = e.tables[i].build(dst, &e.counts[i])
	}

	w, out := newBitWriter(dst, 12*len(e.sequences))
	s := e.sequences[len(e.sequences)-1]
	literal, offset, length := literals.start(s.literalCode()), offsets.start(s.offsetCode()), lengths.start(s.lengthCode())
	w = w.add(s.extra, s.extraBits()).flush(out)
	for i := len(e.sequences) - 2; i >= 0; i-- {
		s = e.sequences[i]
		w, offset = offsets.step(w, offset, s.offsetCode())
		w, length = lengths.step(w, length, s.lengthCode())
		w, literal = literals.step(w, literal, s.literalCode())
		w = w.flush(out).add(s.extra, s.extraBits()).flush(out)
	}
	return w.add(uint64(length%tableSize), tableLog).add(uint64(offset%tableSize), tableLog).
		add(uint64(literal%tableSize), tableLog).add(1, 1).finish(out)
}
