package segment

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

var errPageIndex = errors.New("the page index does not match the footer")

// Bytes of Thrift's compact protocol: the tags of a field that follows the one before, and a struct's end.
const nextInt32, nextInt64, nextList, structEnd = 0x15, 0x16, 0x19, 0

// indexReader reads a part of the page index, in the one spelling that segments have.
// Decoding it by reflection would cost a small query more than its attributes do.
type indexReader struct {
	rest    []byte
	damaged bool
}

func (r *Reader) indexReader(e extent) indexReader {
	if !(extent{r.meta.Tail, r.meta.Bytes}).covers(e) {
		return indexReader{damaged: true}
	}
	return indexReader{rest: r.tail[e.start-r.meta.Tail:][:e.size()]}
}

func (x *indexReader) fail() { x.rest, x.damaged = nil, true }

func (x *indexReader) take(n uint64) (taken []byte) {
	if n > uint64(len(x.rest)) {
		x.fail()
		return nil
	}
	taken, x.rest = x.rest[:n], x.rest[n:]
	return taken
}

func (x *indexReader) unsigned() uint64 {
	v, n := binary.Uvarint(x.rest)
	if n <= 0 {
		x.fail()
		return 0
	}
	x.rest = x.rest[n:]
	return v
}

func (x *indexReader) expect(tag byte) {
	if len(x.rest) == 0 || x.rest[0] != tag {
		x.fail()
		return
	}
	x.rest = x.rest[1:]
}

func (x *indexReader) integer(tag byte) int64 {
	x.expect(tag)
	zigzag := x.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// list starts the next field, and returns how many elements it has.
func (x *indexReader) list() uint64 {
	const long = 15
	x.expect(nextList)
	header := x.take(1)
	if x.damaged {
		return 0
	}
	n := uint64(header[0] >> 4)
	if n == long {
		n = x.unsigned()
	}
	if n > uint64(len(x.rest)) {
		x.fail()
		return 0
	}
	return n
}

// locations reads an OffsetIndex.
func (x *indexReader) locations() []format.PageLocation {
	pages := make([]format.PageLocation, x.list())
	for i := range pages {
		pages[i] = format.PageLocation{
			Offset: x.integer(nextInt64), CompressedPageSize: int32(x.integer(nextInt32)), FirstRowIndex: x.integer(nextInt64),
		}
		x.expect(structEnd)
	}
	return pages
}

// wordRange is the least and greatest value of a page or a chunk, as words.
type wordRange struct {
	low, high int64
	known     bool
}

// ranges reads a ColumnIndex, which must have as many pages as dst.
func (x *indexReader) ranges(dst []wordRange) {
	x.take(x.list()) // which pages are null
	x.expectList(len(dst))
	for i := range dst {
		low := x.take(x.unsigned())
		dst[i].low, dst[i].known = statisticWord(low), len(low) > 0
	}
	x.expectList(len(dst))
	for i := range dst {
		dst[i].high = statisticWord(x.take(x.unsigned()))
	}
}

func (x *indexReader) expectList(n int) {
	if x.list() != uint64(n) {
		x.fail()
	}
}

// pages returns where a chunk's data pages lie.
func (r *Reader) pages(k *chunk) ([]format.PageLocation, error) {
	if pages := k.pages.Load(); pages != nil {
		return *pages, nil
	}
	x := r.indexReader(k.offsetIndex)
	pages := x.locations()
	if x.damaged {
		return nil, errPageIndex
	}
	k.pages.Store(&pages)
	return pages, nil
}

func (r *Reader) readLeaves(group int) ([]Node, error) {
	chunks, timestamp := r.groups[group].chunks, r.trailing(timestampColumn)
	pages, err := r.pages(&chunks[timestamp])
	if err != nil {
		return nil, r.damaged(group, timestamp, err)
	}
	var ranges [firstAttribute + 1][]wordRange // the last is _timestamp's
	for _, column := range []int{boxColumn, boxColumn + 1, boxColumn + 2, boxColumn + 3, timestamp} {
		ranges[min(column, firstAttribute)] = make([]wordRange, len(pages))
		if chunks[column].columnIndex.size() <= 0 {
			continue
		}
		x := r.indexReader(chunks[column].columnIndex)
		x.ranges(ranges[min(column, firstAttribute)])
		if x.damaged {
			return nil, r.damaged(group, column, errPageIndex)
		}
	}
	leaves, end := make([]Node, len(pages)), r.nodes[group].Rows
	for i, page := range slices.Backward(pages) {
		leaves[i] = newNode(end-page.FirstRowIndex, timestamp, func(column int) wordRange {
			return ranges[min(column, firstAttribute)][i]
		})
		end = page.FirstRowIndex
	}
	return leaves, nil
}
