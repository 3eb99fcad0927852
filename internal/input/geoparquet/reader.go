package geoparquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/schemas"
)

// Span is the rows of a row group from First up to End, counted from 0.
type Span struct {
	Group      int
	First, End int64
}

// Reader reads spans of a File, and is fastest when each is at or after the end of the
// last. It serves one goroutine, and can only be closed after an error that is not visit's.
type Reader struct {
	file *File
	// rows, unless it is nil, stands before that row of that group.
	rows  *rowReader
	group int
	row   int64
	shape schemas.Shape
}

// NewReader returns a Reader that has read nothing.
func (f *File) NewReader() *Reader {
	r := &Reader{file: f}
	for _, name := range f.Names {
		r.shape.Attributes = append(r.shape.Attributes, schemas.Attribute{Name: name})
	}
	return r
}

// Read calls visit with each row of a span. The shape is valid only during the call, which must not change it.
func (r *Reader) Read(span Span, visit func(*schemas.Shape) error) (err error) {
	defer recoverDamage(&err)
	r.seek(span.Group, span.First)
	rows := r.rows
	for r.row < span.End && rows.err == nil {
		r.row++
		rows.scratch = rows.scratch[:0]
		for i, n := range r.file.attributes {
			r.shape.Attributes[i].Value = rows.value(n)
		}
		r.shape.Geometry = r.file.nextGeometry(rows)
		if rows.err != nil {
			break
		}
		if err := visit(&r.shape); err != nil {
			return err
		}
	}
	if rows.err != nil {
		return fmt.Errorf("row group %d is damaged: %w", span.Group, rows.err)
	}
	return nil
}

func (r *Reader) seek(group int, row int64) {
	if r.rows == nil || group != r.group || row < r.row {
		r.Close()
		r.rows, r.group, r.row = newRowReader(r.file.file.RowGroups()[group]), group, 0
	}
	if row == r.row {
		return
	}
	for _, leaf := range r.file.leaves() {
		if r.rows.err == nil {
			r.rows.err = r.rows.cursors[leaf].skipTo(row)
		}
	}
	r.row = row
}

// Close frees the Reader's pages.
func (r *Reader) Close() {
	if r.rows != nil {
		r.rows.close()
		r.rows = nil
	}
}

// leaves returns the leaf columns that rows are made of.
func (f *File) leaves() (leaves []int) {
	for _, n := range append(slices.Clip(f.attributes), f.geometry) {
		if n == nil {
			continue
		}
		for leaf := n.first; leaf < n.end; leaf++ {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

// RowGroups returns the number of rows in each row group.
func (f *File) RowGroups() []int64 {
	var rows []int64
	for _, group := range f.file.RowGroups() {
		rows = append(rows, group.NumRows())
	}
	return rows
}

// What a row, and a value, take at least once they are read.
const rowOverhead, valueBytes = 16, 6

// RowBytes estimates the mean size of a row group's rows. It reads only dictionaries, whose
// entries may be far longer than the numbers that stand for them.
func (f *File) RowBytes(group int) (size int64, err error) {
	defer recoverDamage(&err)
	rowGroup := f.file.RowGroups()[group]
	for _, leaf := range f.leaves() {
		meta := &f.file.Metadata().RowGroups[group].Columns[leaf].MetaData
		entry, err := meanEntryBytes(rowGroup.ColumnChunks()[leaf].(*parquet.FileColumnChunk))
		if err != nil {
			return 0, fmt.Errorf("row group %d is damaged: %w", group, err)
		}
		size += max(meta.TotalUncompressedSize, (meta.NumValues-meta.Statistics.NullCount)*max(entry, valueBytes))
	}
	return rowOverhead + max(size, 0)/max(rowGroup.NumRows(), 1), nil
}

// meanEntryBytes returns 0 unless the column has a dictionary of byte arrays.
func meanEntryBytes(chunk *parquet.FileColumnChunk) (int64, error) {
	if chunk.Type().Kind() != parquet.ByteArray || chunk.NumValues() == 0 {
		return 0, nil
	}
	pages := chunk.Pages().(*parquet.FilePages)
	defer pages.Close()
	dictionary, err := pages.ReadDictionary()
	if dictionary == nil || err != nil {
		return 0, err
	}
	return dictionary.Size() / int64(max(dictionary.Len(), 1)), nil
}
