package segment

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// Under this many values, nothing is smaller than PLAIN by enough to try.
const minEncodedValues = 16

// column gathers one column of one row group.
type column struct {
	values
	// rows says which row each value after the first null belongs to, so a null costs nothing.
	rows []int32
	path []string
	wkb  bool
	// indexed columns hold the tree: their pages' bounds go in the page index.
	indexed bool
	// varied is set once a dictionary has overflowed, to spare the next groups the try.
	varied bool
	choice choice
	// The bounds of each leaf and of them all, once measured.
	leaves []bounds
	whole  bounds
}

func (c *column) putWord(row int32, w int64) {
	if int(row) != len(c.words) {
		c.rows = append(c.rows, row)
	}
	c.words = append(c.words, w)
}

func (c *column) putFloat(row int32, f float32) { c.putWord(row, int64(int32(math.Float32bits(f)))) }

func (c *column) putBytes(row int32, b []byte) {
	if int(row) != len(c.starts) {
		c.rows = append(c.rows, row)
	}
	c.addBytes(b)
}

// rowOf returns the row that value i belongs to.
func (c *column) rowOf(i int) int {
	if dense := c.len() - len(c.rows); i >= dense {
		return int(c.rows[i-dense])
	}
	return i
}

// before returns how many values belong to rows before that one.
func (c *column) before(row int) int {
	n, _ := slices.BinarySearch(c.rows, int32(row))
	return n + min(row, c.len()-len(c.rows))
}

// chunkWriter encodes columns as column chunks, choosing for each how to store it.
type chunkWriter struct {
	dictionary dictionary
	compressor compressor
	// bodies holds a chunk's pages before compression, one after another.
	bodies  []byte
	pages   []pageHeader
	levels  []byte
	scratch []byte
}

// append appends c as a chunk that starts at that offset of the file, with a page for each
// leaf. cuts holds the first row of each leaf, and then the number of rows.
func (w *chunkWriter) append(dst []byte, offset int64, c *column, cuts []int) ([]byte, format.ColumnMetaData, format.OffsetIndex) {
	rows := cuts[len(cuts)-1]
	meta := format.ColumnMetaData{Type: c.physical, PathInSchema: c.path, NumValues: int64(rows)}
	meta.Statistics.NullCount = int64(rows - c.len())
	low, high := c.statistics(c.whole)
	meta.Statistics.MinValue, meta.Statistics.MaxValue = low, high
	constant := low != nil && bytes.Equal(low, high) && c.len() == rows
	if !c.indexed && (constant || c.len() == 0) {
		cuts = []int{0, rows} // the statistics say it all, so we never read this page
	}

	encoding := w.chooseEncoding(c, constant)
	w.encodePages(c, cuts, encoding)
	if len(c.data) > 2*groupBytes {
		c.data = nil // one huge shape, which is in bodies now
	}
	method := w.compressor.choose(c, encoding, len(w.bodies), w.middlePage())
	meta.Encoding = []format.Encoding{format.RLE, encoding}
	if method != uncompressed {
		meta.Codec = format.Zstd
	}
	if encoding == format.RLEDictionary {
		meta.DictionaryPageOffset, meta.Encoding = offset, append(meta.Encoding, format.Plain)
	}

	index := format.OffsetIndex{PageLocations: make([]format.PageLocation, 0, len(cuts)-1)}
	bodies := w.bodies
	for _, h := range w.pages {
		start := len(dst)
		dst = w.compressor.append(dst, method, c, bodies[:h.size], h.size)
		bodies = bodies[h.size:]
		h.stored, h.checksum = len(dst)-start, crc32.ChecksumIEEE(dst[start:])
		w.scratch = h.append(w.scratch[:0])
		dst = slices.Insert(dst, start, w.scratch...)
		size := len(dst) - start
		if h.kind == format.DataPage {
			index.PageLocations = append(index.PageLocations, format.PageLocation{
				Offset:             offset + meta.TotalCompressedSize,
				CompressedPageSize: int32(size),
				FirstRowIndex:      int64(cuts[len(index.PageLocations)]),
			})
		}
		meta.TotalCompressedSize += int64(size)
		meta.TotalUncompressedSize += int64(size - h.stored + h.size)
	}
	meta.DataPageOffset = index.PageLocations[0].Offset
	return dst, meta, index
}

// chooseEncoding picks among the encodings that every reader we know of takes. That rules
// out BYTE_STREAM_SPLIT, which Spark's vectorized reader refuses.
func (w *chunkWriter) chooseEncoding(c *column, constant bool) format.Encoding {
	n := c.len()
	if n < minEncodedValues || c.physical == format.Boolean {
		return format.Plain
	}
	if constant {
		w.dictionary.repeat(&c.values)
		return format.RLEDictionary
	}
	fallback, limit := format.Plain, n/4
	if c.integers() {
		// A dictionary must beat differences by two bits a value, to pay for its own page.
		sample := min(n, leafRows)
		w.scratch = c.appendDelta(w.scratch[:0], 0, sample)
		fallback, limit = format.DeltaBinaryPacked, min(limit/4, 1<<min(8*len(w.scratch)/sample, 30)/4)
	}
	if c.varied || limit == 0 {
		return fallback
	}
	c.varied = !w.dictionary.build(&c.values, limit)
	if c.varied {
		return fallback
	}
	return format.RLEDictionary
}

func (w *chunkWriter) encodePages(c *column, cuts []int, encoding format.Encoding) {
	w.bodies, w.pages = slices.Grow(w.bodies[:0], len(c.data)+8*len(c.words)+16*len(cuts)), w.pages[:0]
	if encoding == format.RLEDictionary {
		n := w.dictionary.len()
		w.bodies = w.dictionary.appendPlain(w.bodies, 0, n)
		w.pages = append(w.pages, pageHeader{kind: format.DictionaryPage, size: len(w.bodies), count: n})
	}
	i := 0
	for leaf, end := range cuts[1:] {
		start, j := len(w.bodies), c.before(end)
		w.appendLevels(c, i, j, cuts[leaf], end)
		switch encoding {
		case format.RLEDictionary:
			w.scratch, _ = indexEncoding.EncodeInt32(w.scratch, w.dictionary.indexes[i:j]) // any index fits
			w.bodies = append(w.bodies, w.scratch...)
		case format.DeltaBinaryPacked:
			w.bodies = c.appendDelta(w.bodies, i, j)
		default:
			w.bodies = c.appendPlain(w.bodies, i, j)
		}
		w.pages = append(w.pages, pageHeader{
			kind: format.DataPage, size: len(w.bodies) - start, count: end - cuts[leaf], encoding: encoding,
		})
		i = j
	}
}

// appendLevels appends the definition levels of the rows from first up to end, which
// have the values from i up to j.
func (w *chunkWriter) appendLevels(c *column, i, j, first, end int) {
	if present := j - i; present == 0 || present == end-first {
		w.scratch = append(binary.AppendUvarint(w.scratch[:0], uint64(end-first)<<1), byte(min(present, 1))) // one run
	} else {
		w.levels = resize(w.levels, end-first)
		clear(w.levels)
		for ; i < j; i++ {
			w.levels[c.rowOf(i)-first] = 1
		}
		w.scratch, _ = levelEncoding.EncodeLevels(w.scratch, w.levels) // any level fits
	}
	w.bodies = append(binary.LittleEndian.AppendUint32(w.bodies, uint32(len(w.scratch))), w.scratch...)
}

// middlePage returns the body of the page that holds the chunk's middle byte.
func (w *chunkWriter) middlePage() []byte {
	start, page := 0, 0
	for ; 2*(start+w.pages[page].size) < len(w.bodies); page++ {
		start += w.pages[page].size
	}
	return w.bodies[start:][:w.pages[page].size]
}
