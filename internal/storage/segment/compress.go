package segment

import (
	"encoding/binary"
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
	marks   []int32
	out     []byte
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
	best, least := uncompressed, len(sample)
	for _, m := range candidates {
		if n := len(z.compress(m, c, sample)); least-n >= max(minSavedBytes, int(minSavedShare*float64(least))) {
			best, least = m, n
		}
	}
	if size >= minComparedChunk {
		c.choice = choice{best, encoding, chunksPerChoice - 1}
	}
	return best
}

// compress returns a page's body as it is stored, which is valid until the next call.
func (z *compressor) compress(m method, c *column, body []byte) []byte {
	switch m {
	case uncompressed:
		return body
	case general:
		z.out = generalEncoder().EncodeAll(body, z.out[:0])
	case matchNumbers, codeNumbers:
		z.mark(c, body)
		z.numbers.RawLiterals = m == matchNumbers
		z.out = z.numbers.Append(z.out[:0], body, z.marks)
	}
	return z.out
}

// mark finds the 64-bit numbers in the body of a PLAIN data page.
func (z *compressor) mark(c *column, body []byte) {
	z.marks = z.marks[:0]
	at := lengthSize + int(binary.LittleEndian.Uint32(body)) // past the levels
	if c.physical == format.Double {
		z.markRun(at, len(body))
	}
	for c.wkb && at < len(body) {
		// A length and a header repeat as a number's low bytes do.
		z.marks = append(z.marks, int32(at))
		end := at + lengthSize + int(binary.LittleEndian.Uint32(body[at:]))
		z.markWKB(body[:end], at+lengthSize)
		at = end
	}
}

func (z *compressor) markRun(start, end int) {
	for at := start; at < end; at += 8 {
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
