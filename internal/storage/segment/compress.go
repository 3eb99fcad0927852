package segment

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/storage/wordzip"
)

// method is a way to compress pages. All but the first give Zstandard frames.
type method uint8

// The methods, quickest first.
const (
	uncompressed method = iota
	matchNumbers
	codeNumbers // and Huffman-code what is left
	general
)

const (
	// A slower method must save a sample page this many bytes more, and this share.
	minSavedBytes = 48
	minSavedShare = 0.04
	// Trials cost time too, which small chunks cannot repay.
	minCompressedChunk = 512
	minComparedChunk   = 32 << 10
	chunksPerChoice    = 4
	maxSample          = 256 << 10
)

var generalEncoder = sync.OnceValue(func() *zstd.Encoder {
	// Only an invalid option can fail.
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true))
	return e
})

// compressor compresses the pages of one chunk after another.
type compressor struct {
	numbers wordzip.Encoder
	// marks are where the numbers before end start.
	marks []int32
	end   int
	trial []byte
}

// choice is the method that a column's chunks take, until it is tried again.
type choice struct {
	method   method
	encoding format.Encoding
	chunks   int // how many more may take it
}

// choose returns the method for a chunk of c, given its size and one of its pages.
func (z *compressor) choose(c *column, encoding format.Encoding, size int, sample []byte) method {
	if size < minCompressedChunk {
		return uncompressed
	}
	if last := &c.choice; last.chunks > 0 && last.encoding == encoding {
		last.chunks--
		return last.method
	}
	candidates := []method{matchNumbers, codeNumbers, general}
	switch {
	case encoding != format.Plain || !c.wkb && c.physical != format.Float && c.physical != format.Double:
		candidates = candidates[2:]
	case size < minComparedChunk:
		candidates = candidates[1:2]
	}
	best, least := uncompressed, min(len(sample), maxSample)
	for _, m := range candidates {
		z.trial = z.append(z.trial[:0], m, c, sample, maxSample)
		if n := len(z.trial); least-n >= max(minSavedBytes, int(minSavedShare*float64(least))) {
			best, least = m, n
		}
	}
	if size >= minComparedChunk {
		c.choice = choice{best, encoding, chunksPerChoice - 1}
	}
	return best
}

// append appends a page's body, or its first limit bytes, as it is stored.
func (z *compressor) append(dst []byte, m method, c *column, body []byte, limit int) []byte {
	part := body[:min(len(body), limit)]
	// One huge shape is one page, and growing step by step would allocate five times its size.
	dst = slices.Grow(dst, len(part)+len(part)/64)
	switch m {
	case uncompressed:
		return append(dst, part...)
	case general:
		return generalEncoder().EncodeAll(part, dst)
	}
	z.marks, z.end = slices.Grow(z.marks[:0], len(part)/8), len(part)
	z.mark(c, body)
	z.numbers.RawLiterals = m == matchNumbers
	return z.numbers.Append(dst, part, z.marks)
}

// mark finds the 64-bit numbers in the body of a PLAIN data page.
func (z *compressor) mark(c *column, body []byte) {
	at := lengthSize + int(binary.LittleEndian.Uint32(body)) // past the levels
	if c.physical == format.Double {
		z.markRun(at, len(body))
	}
	for c.wkb && at < z.end {
		// A length and a header repeat as a number's low bytes do.
		z.marks = append(z.marks, int32(at))
		end := at + lengthSize + int(binary.LittleEndian.Uint32(body[at:]))
		z.markWKB(body[:end], at+lengthSize)
		at = end
	}
}

func (z *compressor) markRun(start, end int) {
	for at := start; at < min(end, z.end); at += 8 {
		z.marks = append(z.marks, int32(at))
	}
}

// markWKB marks the coordinates from at on, in WKB that geometry.Inspect has passed.
func (z *compressor) markWKB(wkb []byte, at int) {
	const point, polygon, headerSize = 1, 3, 5
	count := func() int {
		at += lengthSize
		return int(binary.LittleEndian.Uint32(wkb[at-lengthSize:]))
	}
	for at < len(wkb) {
		code := binary.LittleEndian.Uint32(wkb[at+1:])
		at += headerSize
		kind, vertexSize, runs := code%1000, 8*int(2+(code/1000+1)/2), 1
		if kind > polygon {
			at += lengthSize // the members follow, each with a header of its own
			continue
		}
		if kind == polygon {
			runs = count()
		}
		for range runs {
			size := vertexSize
			if kind != point {
				size *= count()
			}
			z.markRun(at, at+size)
			at += size
		}
	}
}
