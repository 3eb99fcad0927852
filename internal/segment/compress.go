package segment

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/wordzip"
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

// choose returns the method that suits a sample of c's pages.
func (z *compressor) choose(c *column, encoding format.Encoding, sample []byte) method {
	numeric := encoding == format.Plain && (c.wkb || c.physical == format.Float || c.physical == format.Double)
	best, size := uncompressed, len(sample)
	for m := matchNumbers; m <= general && size > 4*minSavedBytes; m++ {
		if m != general && !numeric {
			continue
		}
		if n := len(z.compress(m, c, sample)); size-n >= max(minSavedBytes, int(minSavedShare*float64(size))) {
			best, size = m, n
		}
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
