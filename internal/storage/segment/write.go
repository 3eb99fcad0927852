package segment

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// maxRowBytes keeps every page within the 2 GiB that Parquet allows.
	maxRowBytes = 1 << 30
	// flushBytes is how much output gathers before it goes to the store.
	flushBytes = 256 << 10
)

var (
	errTooLarge = errors.New("a row is over 1 GiB, or a batch over 4 GiB")
	writers     = sync.Pool{New: func() any { return new(writer) }}
	compact     thrift.CompactProtocol
)

// Write packs the rows of batches into one new file, and describes it. The file is durable
// once Write returns nil; after an error part of it may exist. The batches are not
// modified. Beside them, Write holds 48 bytes a row and one row group.
func Write(
	ctx context.Context, st store.Store, path string, cell manifest.CellID,
	columns typing.Columns, crs schemas.CRS, batches []wire.Batch,
) (manifest.Segment, error) {
	w, _ := writers.Get().(*writer)
	defer w.release()
	err := st.Write(ctx, path, func(out io.Writer) error {
		w.start(out, manifest.Segment{Path: path, Cell: cell}, columns, batches)
		if err := w.writeGroups(ctx); err != nil {
			return err
		}
		return w.writeTail(crs)
	})
	if err != nil {
		return manifest.Segment{}, fmt.Errorf("writing %s: %w", path, err)
	}
	w.meta.Extras = w.extras
	return w.meta, nil
}

// writer writes one file at a time, and keeps its buffers for the next.
type writer struct {
	gatherer
	tree    treeBuilder
	chunks  chunkWriter
	entries []entry
	leaves  []span
	cuts    []int

	out     io.Writer
	pending []byte
	// meta.Bytes and meta.Checksum cover what has gone to out.
	meta   manifest.Segment
	schema []format.SchemaElement
	groups []format.RowGroup
	// The two halves of the page index. Until they are written, the footer's
	// offsets count from the start of each.
	columnIndexes, offsetIndexes bytes.Buffer
}

func (w *writer) release() {
	w.batches, w.decoder, w.out, w.groups = nil, wire.RowDecoder{}, nil, nil
	writers.Put(w)
}

func (w *writer) start(out io.Writer, meta manifest.Segment, columns typing.Columns, batches []wire.Batch) {
	meta.Extent, meta.Offsets = schemas.NoBox(), manifest.Ranges{}
	w.out, w.meta = out, meta
	w.attributes = slices.DeleteFunc(slices.Clone(columns), func(c schemas.Column) bool { return c.Type == schemas.Null })
	w.batches, w.extras = batches, manifest.Extras{}
	w.placeFields()
	w.schema = fileSchema(w.attributes, typing.SystemColumns[:])
	paths := columnPaths(w.schema)
	w.columns = resize(w.columns, len(paths))
	for i, e := range slices.DeleteFunc(slices.Clone(w.schema), func(e format.SchemaElement) bool { return !e.Type.Valid }) {
		c := &w.columns[i]
		c.reset(e.Type.V)
		*c = column{values: c.values, rows: c.rows, path: paths[i], wkb: i == geometryColumn, indexed: len(paths[i]) > 1}
	}
	w.trailing()[timestampColumn].indexed = true
	w.tree.leafBytes = max(leafBytes, leafColumnBytes*int64(len(w.columns)))
	w.pending = append(w.pending[:0], magic...)
	w.columnIndexes.Reset()
	w.offsetIndexes.Reset()
}

func (w *writer) writeGroups(ctx context.Context) error {
	boxed, boxless, err := w.locateRows()
	if err != nil {
		return err
	}
	// Rows without a box get row groups of their own, so that all others have statistics.
	for _, group := range w.tree.groups(w.tree.groups(nil, boxed), boxless) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.writeGroup(group); err != nil {
			return err
		}
	}
	return nil
}

// locateRows returns an entry for each row.
func (w *writer) locateRows() (boxed, boxless span, err error) {
	for _, b := range w.batches {
		w.meta.Weight += int64(len(b.Rows))
	}
	boxed.entries = w.entries[:0]
	for i, b := range w.batches {
		wire.Prefetch(b.Rows)
		for rest := b.Rows; len(rest) > 0; {
			var row []byte
			row, rest, _ = wire.CutFrame(rest)
			if len(row) == 0 {
				return boxed, boxless, wire.ErrMalformed
			}
			if len(row) > maxRowBytes || int64(len(b.Rows)) > math.MaxUint32 {
				return boxed, boxless, errTooLarge
			}
			e := entry{batch: uint32(i), start: uint32(len(b.Rows) - len(rest) - len(row)), size: uint32(len(row))}
			to := &boxless
			if wkb := wire.RowGeometry(row); wkb != nil {
				box, err := schemas.BoxOf(wkb)
				if err != nil {
					return boxed, boxless, err
				}
				if x, y := box.Center(); !box.IsEmpty() {
					e.centre, to = centreOf(x, y), &boxed
				}
			}
			to.add(e, w.meta.Weight)
		}
	}
	w.entries = boxed.entries
	return boxed, boxless, nil
}

func (w *writer) writeGroup(group span) error {
	w.reset()
	w.leaves, w.cuts = w.tree.leaves(w.leaves[:0], group), append(w.cuts[:0], 0)
	for i, leaf := range w.leaves {
		if err := w.addLeaf(leaf.entries, w.cuts[i]); err != nil {
			return err
		}
		w.cuts = append(w.cuts, w.cuts[i]+len(leaf.entries))
		if i == 0 {
			w.reserve(leaf.bytes, group.bytes)
		}
	}
	g := format.RowGroup{
		Columns: make([]format.ColumnChunk, len(w.columns)), NumRows: int64(len(group.entries)),
		FileOffset: w.offset(), Ordinal: int16(len(w.groups)),
	}
	for i := range w.columns {
		if err := w.writeChunk(&w.columns[i], &g.Columns[i]); err != nil {
			return err
		}
	}
	addSizes(&g)
	w.groups = append(w.groups, g)
	w.describe(groupNode(&g))
	return nil
}

func (w *writer) writeChunk(c *column, chunk *format.ColumnChunk) (err error) {
	var pages format.OffsetIndex
	c.measure(w.cuts)
	w.pending, chunk.MetaData, pages = w.chunks.append(w.pending, w.offset(), c, w.cuts)
	chunk.OffsetIndexOffset, chunk.OffsetIndexLength, err = appendThrift(&w.offsetIndexes, &pages)
	if err != nil {
		return err
	}
	if c.indexed {
		if bounds, ok := c.pageBounds(); ok {
			chunk.ColumnIndexOffset, chunk.ColumnIndexLength, err = appendThrift(&w.columnIndexes, &bounds)
		}
	}
	if err != nil || len(w.pending) < flushBytes {
		return err
	}
	return w.flush()
}

// describe adds the row group just written to the segment's description.
func (w *writer) describe(group Node) {
	m := &w.meta
	if m.Rows == 0 {
		m.MinTime, m.MaxTime = group.MinTime, group.MaxTime
	}
	m.Rows, m.Extent = m.Rows+group.Rows, m.Extent.Union(group.Box)
	m.MinTime, m.MaxTime = min(m.MinTime, group.MinTime), max(m.MaxTime, group.MaxTime)

	partitions, offsets := w.trailing()[partitionColumn].words, &w.trailing()[offsetColumn]
	for start, end := 0, 0; start < len(partitions); start = end {
		for end < len(partitions) && partitions[end] == partitions[start] {
			end++
		}
		b, partition := offsets.bounds(start, end), int32(partitions[start])
		m.Offsets[partition] = m.Offsets[partition].Union(schemas.Range{Start: schemas.Offset(b.low), End: schemas.Offset(b.high + 1)})
	}
}

// writeTail writes the page index and the footer.
func (w *writer) writeTail(crs schemas.CRS) error {
	w.meta.Tail = w.offset()
	for _, g := range w.groups {
		for i := range g.Columns {
			c := &g.Columns[i]
			c.OffsetIndexOffset += w.meta.Tail + int64(w.columnIndexes.Len())
			if c.ColumnIndexLength > 0 {
				c.ColumnIndexOffset += w.meta.Tail
			}
		}
	}
	footer, err := newFooter(w.schema, w.attributes, crs, w.groups)
	if err != nil {
		return err
	}
	_, size, err := appendThrift(&w.offsetIndexes, footer)
	if err != nil {
		return err
	}
	start := len(w.pending)
	w.pending = append(append(w.pending, w.columnIndexes.Bytes()...), w.offsetIndexes.Bytes()...)
	w.pending = append(binary.LittleEndian.AppendUint32(w.pending, uint32(size)), magic...)
	w.meta.TailChecksum = crc32.Checksum(w.pending[start:], castagnoli)
	return w.flush()
}

func (w *writer) offset() int64 { return w.meta.Bytes + int64(len(w.pending)) }

func (w *writer) flush() error {
	w.meta.Bytes, w.meta.Checksum = w.offset(), crc32.Update(w.meta.Checksum, castagnoli, w.pending)
	_, err := w.out.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}

// appendThrift appends v to b, and returns where it lies there.
func appendThrift[T any](b *bytes.Buffer, v *T) (offset int64, size int32, err error) {
	start := b.Len()
	err = thrift.NewEncoder(compact.NewWriter(b)).Encode(v)
	return int64(start), int32(b.Len() - start), err
}
