package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

var (
	levelEncoding = rle.Encoding{BitWidth: 1}
	indexEncoding rle.DictionaryEncoding
	deltaEncoding delta.BinaryPackedEncoding

	decompressor = sync.OnceValue(func() *zstd.Decoder {
		// Only an invalid option can fail.
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(2*maxRowBytes))
		return d
	})

	errPageHeader   = errors.New("the page header is damaged")
	errPageChecksum = errors.New("the page does not match its checksum")
)

// pageHeader is the part of Parquet's PageHeader that a segment uses.
type pageHeader struct {
	kind         format.PageType
	size, stored int // of the body, before and after compression
	checksum     uint32
	count        int
	encoding     format.Encoding
}

// append appends h in Thrift's compact protocol. Each header has one spelling, so a
// reader can compare it with the one it expects: no checksum of Parquet's covers it.
func (h pageHeader) append(dst []byte) []byte {
	const structType = 0x0c
	ints := func(values ...int) {
		for _, v := range values {
			dst = binary.AppendVarint(append(dst, nextInt32), int64(v))
		}
	}
	ints(int(h.kind), h.size, h.stored, int(int32(h.checksum)))
	if h.kind == format.DictionaryPage {
		dst = append(dst, 3<<4|structType)
		ints(h.count, int(h.encoding))
	} else {
		dst = append(dst, 1<<4|structType)
		ints(h.count, int(h.encoding), int(format.RLE), int(format.RLE))
	}
	return append(dst, structEnd, structEnd)
}

// openPage checks a stored page against want, whose count may be unknown (negative), and
// returns its body, in dst, and its count.
func openPage(dst, page []byte, want pageHeader, codec format.CompressionCodec) (body []byte, count int, err error) {
	var fields [5]int64 // kind, size, stored, checksum, count
	rest := page
	for i := range fields {
		skip := 1 + i/4 // a field's tag, and before count its struct's
		value, n := binary.Varint(rest[min(skip, len(rest)):])
		if n <= 0 {
			return dst, 0, errPageHeader
		}
		fields[i], rest = value, rest[skip+n:]
	}
	want.size, want.stored, want.checksum = int(fields[1]), int(fields[2]), uint32(fields[3])
	if want.count < 0 {
		want.count = int(fields[4])
	}
	var header [48]byte
	stored, ok := bytes.CutPrefix(page, want.append(header[:0]))
	switch {
	case !ok || len(stored) != want.stored:
		return dst, 0, errPageHeader
	case crc32.ChecksumIEEE(stored) != want.checksum:
		return dst, 0, errPageChecksum
	case codec == format.Zstd:
		body, err = decompressor().DecodeAll(stored, dst[:0])
	default:
		body = append(dst[:0], stored...)
	}
	if err == nil && len(body) != want.size {
		err = errPageHeader
	}
	return body, want.count, err
}

// page is one column of one leaf, decoded.
type page struct {
	// from holds the values: the page's own, or its chunk's dictionary.
	from *values
	// slots gives each row's place in from, or -1 for a null. If it is empty, row i has value i.
	slots []int32

	own     values
	body    []byte
	levels  []byte
	indexes []int32
	spread  []int64
}

// slot returns the place of a row's value in p.from, and false for a null.
func (p *page) slot(row int) (int, bool) {
	if len(p.slots) == 0 {
		return row, true
	}
	return int(p.slots[row]), p.slots[row] >= 0
}

func (p *page) word(row int) int64 {
	if slot, ok := p.slot(row); ok {
		return p.from.words[slot]
	}
	return 0
}

// words returns the word of each row, or 0 for a null.
func (p *page) words() []int64 {
	if len(p.slots) == 0 {
		return p.from.words
	}
	p.spread = resize(p.spread, len(p.slots))
	for row := range p.spread {
		p.spread[row] = p.word(row)
	}
	return p.spread
}

func (p *page) bytes(row int) []byte {
	if slot, ok := p.slot(row); ok {
		return p.from.bytes(slot)
	}
	return nil
}

// fill makes p a page of rows that all hold one word, or all null.
func (p *page) fill(rows int, word int64, null bool) {
	p.own.words, p.from, p.slots = append(p.own.words[:0], word), &p.own, resize(p.slots, rows)
	clear(p.slots)
	if null {
		for i := range p.slots {
			p.slots[i] = -1
		}
	}
}

// decode reads a stored data page of k.
func (p *page) decode(stored []byte, rows int, k *chunk, dictionary *values) (err error) {
	want := pageHeader{kind: format.DataPage, count: rows, encoding: k.encoding}
	p.body, _, err = openPage(p.body, stored, want, k.codec)
	if err != nil {
		return err
	}
	present, src, err := p.decodeLevels(rows)
	if err != nil {
		return err
	}
	p.from, p.own.physical, p.indexes = &p.own, k.physical, p.indexes[:0]
	switch k.encoding {
	case format.RLEDictionary:
		p.from = dictionary
		err = p.decodeIndexes(src, present)
	case format.DeltaBinaryPacked:
		// 32-bit differences wrap, so the low half of each word is right, and is all that is used.
		p.own.words, err = deltaEncoding.DecodeInt64(p.own.words, src)
		if err == nil && len(p.own.words) != present {
			err = errValues
		}
	default:
		err = p.own.readPlain(src, present)
	}
	if err == nil {
		p.placeNulls(rows, present)
	}
	return err
}

// decodeLevels counts the rows that have a value, and returns the rest of the body.
func (p *page) decodeLevels(rows int) (present int, rest []byte, err error) {
	if len(p.body) < lengthSize || int64(binary.LittleEndian.Uint32(p.body)) > int64(len(p.body)-lengthSize) {
		return 0, nil, errValues
	}
	end := lengthSize + int(binary.LittleEndian.Uint32(p.body))
	p.levels, err = levelEncoding.DecodeLevels(p.levels, p.body[lengthSize:end])
	if err != nil || len(p.levels) < rows {
		return 0, nil, errors.Join(errValues, err)
	}
	return bytes.Count(p.levels[:rows], []byte{1}), p.body[end:], nil
}

func (p *page) decodeIndexes(src []byte, present int) (err error) {
	p.indexes, err = indexEncoding.DecodeInt32(p.indexes, src)
	if err != nil || len(p.indexes) < present {
		return errors.Join(errValues, err)
	}
	p.indexes = p.indexes[:present]
	for _, index := range p.indexes {
		if uint32(index) >= uint32(p.from.len()) {
			return errValues
		}
	}
	return nil
}

func (p *page) placeNulls(rows, present int) {
	if present == rows {
		p.slots, p.indexes = p.indexes, p.slots
		return
	}
	p.slots = resize(p.slots, rows)
	next := int32(0)
	for row, level := range p.levels[:rows] {
		switch {
		case level != 1:
			p.slots[row] = -1
			continue
		case len(p.indexes) > 0:
			p.slots[row] = p.indexes[next]
		default:
			p.slots[row] = next
		}
		next++
	}
}
