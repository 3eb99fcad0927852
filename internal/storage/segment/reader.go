package segment

import (
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	trailerSize = lengthSize + len(magic)
	// A tail longer than this is allocated only once the file has proved to be that long.
	trustedTail = 16 << 20
)

var footerDecoders = sync.Pool{New: func() any { return new(format.FooterDecoder) }}

// Reader reads one segment. It is safe for concurrent use.
type Reader struct {
	file       store.File
	meta       manifest.Segment
	tail       []byte
	attributes []attribute
	// places gives each field's place in attributes.
	places func() map[string]int
	nodes  []Node
	groups []group
}

type group struct {
	chunks []chunk
	leaves func() ([]Node, error)
}

// extent is a run of the file's bytes.
type extent struct{ start, end int64 }

func (e extent) size() int64 { return e.end - e.start }

func (e extent) covers(o extent) bool {
	return e.start <= o.start && o.start <= o.end && o.end <= e.end
}

// chunk is one column of one row group.
type chunk struct {
	extent
	dataStart                int64 // after the dictionary
	offsetIndex, columnIndex extent
	physical                 format.Type
	encoding                 format.Encoding
	codec                    format.CompressionCodec
	// A uniform chunk is all null, or all one word, and need not be read.
	uniform, null bool
	word          int64

	// These are parsed on first use. Racing goroutines store equal values.
	pages      atomic.Pointer[[]format.PageLocation]
	dictionary atomic.Pointer[values]
}

// Open reads a segment's tail, in one ranged read, and checks it against meta.
func Open(ctx context.Context, st store.Store, meta manifest.Segment) (*Reader, error) {
	file, err := st.Open(ctx, meta.Path)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, meta: meta}
	if err := r.readTail(ctx); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

// Close releases the file. No cursor may be used afterwards.
func (r *Reader) Close() error { return r.file.Close() }

// Groups returns the row groups. The caller must not modify them.
func (r *Reader) Groups() []Node { return r.nodes }

// Leaves returns the leaves of a row group. The caller must not modify them.
func (r *Reader) Leaves(group int) ([]Node, error) { return r.groups[group].leaves() }

func (r *Reader) readAt(ctx context.Context, p []byte, offset int64) error {
	err := r.file.ReadAt(ctx, p, offset)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return corrupt(r.meta.Path, "the file is truncated: it should have %d bytes", r.meta.Bytes)
	}
	return err
}

func (r *Reader) readTail(ctx context.Context) error {
	size := r.meta.Bytes - r.meta.Tail
	if r.meta.Tail < int64(len(magic)) || r.meta.Bytes < 0 || size < int64(trailerSize) {
		return corrupt(r.meta.Path, "the log puts its tail at byte %d of %d", r.meta.Tail, r.meta.Bytes)
	}
	if size > trustedTail {
		if err := r.readAt(ctx, make([]byte, 1), r.meta.Bytes-1); err != nil {
			return err
		}
	}
	r.tail = make([]byte, size)
	if err := r.readAt(ctx, r.tail, r.meta.Tail); err != nil {
		return err
	}
	end := size - int64(trailerSize)
	start := end - int64(binary.LittleEndian.Uint32(r.tail[end:]))
	if crc32.Checksum(r.tail, castagnoli) != r.meta.TailChecksum || start < 0 {
		return corrupt(r.meta.Path, "the page index and footer do not match their checksum")
	}
	decoder, _ := footerDecoders.Get().(*format.FooterDecoder)
	defer footerDecoders.Put(decoder)
	footer, _, err := decoder.Decode(r.tail[start:end])
	if err != nil {
		return corrupt(r.meta.Path, "%w", err)
	}
	if err := r.readDescription(footer.KeyValueMetadata); err != nil {
		return err
	}
	return r.readGroups(footer.RowGroups)
}

func (r *Reader) readDescription(pairs []format.KeyValue) error {
	i := slices.IndexFunc(pairs, func(p format.KeyValue) bool { return p.Key == descriptionKey })
	if i < 0 {
		return corrupt(r.meta.Path, "the footer has no %q entry", descriptionKey)
	}
	var self description
	err := json.Unmarshal([]byte(pairs[i].Value), &self)
	if self.Version > manifest.FormatVersion {
		return fmt.Errorf("segment %s has format version %d, and this shapeloom reads up to %d: upgrade shapeloom",
			r.meta.Path, self.Version, manifest.FormatVersion)
	}
	if err != nil {
		return corrupt(r.meta.Path, "%w", err)
	}
	r.attributes = self.Attributes
	r.places = sync.OnceValue(func() map[string]int {
		places := make(map[string]int, len(r.attributes))
		for i, a := range r.attributes {
			places[a.Field] = i
		}
		return places
	})
	return nil
}

func (r *Reader) readGroups(groups []format.RowGroup) error {
	width, rows := r.trailing(trailingColumns), int64(0)
	r.nodes, r.groups = make([]Node, len(groups)), make([]group, len(groups))
	for i := range groups {
		g := &groups[i]
		if len(g.Columns) != width {
			return corrupt(r.meta.Path, "row group %d has %d columns, not %d", i, len(g.Columns), width)
		}
		r.nodes[i], rows = groupNode(g), rows+g.NumRows
		r.groups[i] = group{make([]chunk, width), sync.OnceValues(func() ([]Node, error) { return r.readLeaves(i) })}
		for j := range g.Columns {
			r.groups[i].chunks[j].describe(&g.Columns[j])
		}
	}
	if rows != r.meta.Rows {
		return corrupt(r.meta.Path, "it holds %d rows, and the log says %d", rows, r.meta.Rows)
	}
	return nil
}

// trailing returns the place of one of the columns after the attributes.
func (r *Reader) trailing(column int) int { return firstAttribute + len(r.attributes) + column }

func (k *chunk) describe(c *format.ColumnChunk) {
	m := &c.MetaData
	k.start, k.dataStart, k.physical, k.codec = m.DataPageOffset, m.DataPageOffset, m.Type, m.Codec
	for _, e := range m.Encoding {
		if e == format.RLEDictionary || e == format.DeltaBinaryPacked {
			k.encoding = e
		}
	}
	if k.encoding == format.RLEDictionary {
		k.start = m.DictionaryPageOffset
	}
	k.end = k.start + m.TotalCompressedSize
	k.offsetIndex = extent{c.OffsetIndexOffset, c.OffsetIndexOffset + int64(c.OffsetIndexLength)}
	k.columnIndex = extent{c.ColumnIndexOffset, c.ColumnIndexOffset + int64(c.ColumnIndexLength)}
	s := &m.Statistics
	k.null, k.word = s.NullCount == m.NumValues, statisticWord(s.MinValue)
	k.uniform = k.null || s.NullCount == 0 && len(s.MinValue) > 0 && k.word == statisticWord(s.MaxValue)
}

func groupNode(g *format.RowGroup) Node {
	return newNode(g.NumRows, len(g.Columns)-trailingColumns+timestampColumn, func(column int) wordRange {
		s := &g.Columns[column].MetaData.Statistics
		return wordRange{statisticWord(s.MinValue), statisticWord(s.MaxValue), len(s.MinValue) > 0}
	})
}

// newNode makes a node from the statistics of the bbox columns and of _timestamp.
func newNode(rows int64, timestamp int, rangeOf func(column int) wordRange) Node {
	times := rangeOf(timestamp)
	n := Node{schemas.NoBox(), rows, times.low / microsPerMilli, times.high / microsPerMilli}
	if xmin := rangeOf(boxColumn); xmin.known {
		n.Box = widen(xmin.low, rangeOf(boxColumn+1).low, rangeOf(boxColumn+2).high, rangeOf(boxColumn+3).high)
	}
	return n
}

// damaged names the chunk in which err was found.
func (r *Reader) damaged(group, column int, err error) error {
	columns := make(typing.Columns, len(r.attributes))
	for i, a := range r.attributes {
		columns[i].Name = a.Field
	}
	return corrupt(r.meta.Path, "row group %d, column %q: %w", group, strings.Join(columnPaths(fileSchema(columns, typing.SystemColumns[:]))[column], "."), err)
}
