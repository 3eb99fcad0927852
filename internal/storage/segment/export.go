package segment

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/schemas"
)

// Export writes one plain GeoParquet file of any size, a run of rows at a time. It has a
// segment's encodings and tight row groups, without the page index and the origin columns.
type Export struct {
	w       io.Writer
	columns typing.Columns
	crs     schemas.CRS
	groups  []format.RowGroup
	written int64
}

// Run is some rows of an Export, encoded.
type Run struct {
	data bytes.Buffer
	// groups have their offsets in data.
	groups []format.RowGroup
}

// NewExport returns an Export to w. None of the columns may have the type Null. If the
// last is named _extra, it is left out where no row has a value for it.
func NewExport(w io.Writer, columns typing.Columns, crs schemas.CRS) *Export {
	return &Export{w: w, columns: columns, crs: crs}
}

// Encode sorts rows into row groups. Their values must fit the columns. Rows that fit in
// one leaf keep their order. It is safe for concurrent use, beside Write too.
func (e *Export) Encode(rows wire.Batch) (*Run, error) {
	w, _ := writers.Get().(*writer)
	defer w.release()
	run := new(Run)
	w.start(&run.data, manifest.Segment{}, e.columns, []wire.Batch{rows})
	if err := w.writeGroups(context.Background()); err != nil {
		return nil, err
	}
	run.groups = w.groups
	return run, w.flush()
}

// Write appends a run to the file.
func (e *Export) Write(run *Run) error {
	for _, g := range run.groups {
		if err := e.begin(); err != nil {
			return err
		}
		chunks, moved, size := g.Columns[:firstAttribute+len(e.columns)], e.written-g.FileOffset, int64(0)
		for i := range chunks {
			m := chunks[i].MetaData
			m.DataPageOffset += moved
			if m.DictionaryPageOffset > 0 {
				m.DictionaryPageOffset += moved
			}
			chunks[i], size = format.ColumnChunk{MetaData: m}, size+m.TotalCompressedSize
		}
		e.groups = append(e.groups, format.RowGroup{Columns: chunks, NumRows: g.NumRows, FileOffset: e.written})
		if err := e.put(run.data.Bytes()[g.FileOffset:][:size]); err != nil {
			return err
		}
	}
	return nil
}

// Close writes the footer. Do not call it after an error.
func (e *Export) Close() error {
	columns := e.columns
	if last := len(columns) - 1; last >= 0 && columns[last].Name == typing.ExtraColumn && !e.hasValues(firstAttribute+last) {
		columns = columns[:last]
	}
	for i := range e.groups {
		g := &e.groups[i]
		g.Columns = g.Columns[:firstAttribute+len(columns)]
		addSizes(g)
	}
	footer, err := newFooter(fileSchema(columns, nil), columns, e.crs, e.groups)
	if err != nil {
		return err
	}
	var tail bytes.Buffer
	_, size, err := appendThrift(&tail, footer)
	if err != nil {
		return err
	}
	if err := e.begin(); err != nil {
		return err
	}
	return e.put(append(binary.LittleEndian.AppendUint32(tail.Bytes(), uint32(size)), magic...))
}

func (e *Export) hasValues(column int) bool {
	return slices.ContainsFunc(e.groups, func(g format.RowGroup) bool {
		return g.Columns[column].MetaData.Statistics.NullCount < g.NumRows
	})
}

func (e *Export) begin() error {
	if e.written > 0 {
		return nil
	}
	return e.put([]byte(magic))
}

func (e *Export) put(b []byte) error {
	e.written += int64(len(b))
	_, err := e.w.Write(b)
	return err
}
