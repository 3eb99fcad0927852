package export

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"runtime"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	parquetMagic = "PAR1"
	// runBytes is how many bytes of rows are packed at a time, and maxPackers on how many cores.
	runBytes   = 8 << 20
	maxPackers = 4
	// A run this small is one leaf of a segment, whose rows keep their order.
	leafRunBytes, leafRunRows = 32 << 10, 256
	// geometryChunks counts the columns before the attributes: geometry and the box's edges.
	geometryChunks = 5
)

// parquetWriter packs each run of rows as a segment in memory, and joins the
// segments' row groups in one file. So an export has the index's own schema,
// encodings and GeoParquet metadata, and tight row groups.
type parquetWriter struct {
	w       io.Writer
	table   Table
	columns typing.Columns // the table's, then _extra
	fields  []string

	run     []byte
	runRows int
	packing []chan packed

	footer  format.FileMetaData
	written int64
}

// packed is one run as a Parquet file.
type packed struct {
	file   []byte
	footer format.FileMetaData
	err    error
}

func newParquet(w io.Writer, t Table) Writer {
	stored := t
	stored.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		stored.Columns[i].Field = c.Name
	}
	p := &parquetWriter{w: w, table: t, fields: append(stored.names(), typing.ExtraColumn)}
	for i, name := range p.fields {
		kind := schemas.Text
		if i < len(t.Columns) && t.Columns[i].Type != schemas.Null {
			kind = t.Columns[i].Type
		} else if i == len(t.Columns) && t.Distance {
			kind = schemas.Float
		} else if i == len(p.fields)-1 {
			kind = schemas.JSON
		}
		p.columns = append(p.columns, typing.Column{Name: name, Field: name, Type: kind})
	}
	return p
}

func (p *parquetWriter) NewEncoder() Encoder {
	e := &wireEncoder{aligner: newAligner(p.table), columns: p.columns}
	for _, name := range p.fields {
		e.shape.Attributes = append(e.shape.Attributes, schemas.Attribute{Name: name})
	}
	return e
}

// wireEncoder names every field in every row, so all encoders number them alike.
type wireEncoder struct {
	*aligner
	columns typing.Columns
	rows    wire.RowEncoder
	shape   schemas.Shape
	wire    []byte
}

func (e *wireEncoder) Append(chunk []byte, row *schemas.Row, distance float64) ([]byte, error) {
	values := e.align(row, distance)
	for i, v := range values {
		fitted, ok := e.columns[i].Fit(v, nil)
		if !ok {
			fitted, e.unlisted = schemas.Value{}, append(e.unlisted, schemas.Attribute{Name: e.Columns[i].Field, Value: v})
		}
		e.shape.Attributes[i].Value = fitted
	}
	extra := &e.shape.Attributes[len(values)].Value
	if *extra = (schemas.Value{}); len(e.unlisted) > 0 {
		*extra = schemas.JSONValue(objectOf(e.unlisted))
	}
	e.shape.Geometry = row.Geometry
	e.wire = e.rows.Append(e.wire[:0], &e.shape, &schemas.Origin{})
	return wire.AppendFrame(chunk, e.wire), nil
}

func (p *parquetWriter) Write(chunk []byte) error {
	for row := range wire.Frames(chunk) {
		size := len(p.run) + len(row)
		full := size > runBytes || p.table.Distance && (size > leafRunBytes || p.runRows == leafRunRows)
		if full && p.runRows > 0 {
			p.startRun()
			if err := p.drain(min(runtime.GOMAXPROCS(0), maxPackers) - 1); err != nil {
				return err
			}
		}
		p.run, p.runRows = wire.AppendFrame(p.run, row), p.runRows+1
	}
	return nil
}

// startRun packs the rows so far in the background.
func (p *parquetWriter) startRun() {
	done, batch := make(chan packed, 1), wire.Batch{Fields: p.fields, Rows: p.run}
	p.packing, p.run, p.runRows = append(p.packing, done), make([]byte, 0, cap(p.run)), 0
	go func() {
		var m memory
		if _, err := segment.Write(context.Background(), &m, "GeoParquet", 0, p.columns, p.table.CRS, []wire.Batch{batch}); err != nil {
			done <- packed{err: err}
			return
		}
		run := packed{file: m.file.Bytes()}
		end := len(run.file) - len(parquetMagic) - 4
		footer := run.file[end-int(binary.LittleEndian.Uint32(run.file[end:])) : end]
		run.err = thrift.Unmarshal(new(thrift.CompactProtocol), bytes.Clone(footer), &run.footer)
		done <- run
	}()
}

// memory is as much of a store as segment.Write needs.
type memory struct {
	store.Store
	file bytes.Buffer
}

func (m *memory) Write(_ context.Context, _ string, fill func(io.Writer) error) error {
	return fill(&m.file)
}

// drain writes the oldest runs until only that many are being packed.
func (p *parquetWriter) drain(leave int) error {
	for ; len(p.packing) > leave; p.packing = p.packing[1:] {
		run := <-p.packing[0]
		if run.err != nil {
			return run.err
		}
		if p.written == 0 {
			p.footer, p.footer.RowGroups, p.footer.NumRows = run.footer, nil, 0
			if err := p.put([]byte(parquetMagic)); err != nil {
				return err
			}
		}
		for _, g := range run.footer.RowGroups {
			if err := p.putGroup(g, run.file); err != nil {
				return err
			}
		}
	}
	return nil
}

// putGroup copies a row group without its page index and the segment's own last columns.
func (p *parquetWriter) putGroup(g format.RowGroup, file []byte) error {
	start, shift := g.FileOffset, p.written-g.FileOffset
	g = format.RowGroup{Columns: g.Columns[:geometryChunks+len(p.columns)], NumRows: g.NumRows, FileOffset: p.written}
	for i, c := range g.Columns {
		m := c.MetaData
		if m.DataPageOffset += shift; m.DictionaryPageOffset > 0 {
			m.DictionaryPageOffset += shift
		}
		g.Columns[i] = format.ColumnChunk{MetaData: m}
		g.TotalByteSize += m.TotalUncompressedSize
		g.TotalCompressedSize += m.TotalCompressedSize
	}
	p.footer.RowGroups, p.footer.NumRows = append(p.footer.RowGroups, g), p.footer.NumRows+g.NumRows
	return p.put(file[start:][:g.TotalCompressedSize])
}

func (p *parquetWriter) put(b []byte) error {
	p.written += int64(len(b))
	_, err := p.w.Write(b)
	return err
}

func (p *parquetWriter) Close() error {
	p.startRun()
	if err := p.drain(0); err != nil {
		return err
	}
	f, chunks := &p.footer, geometryChunks+len(p.columns)
	if !slices.ContainsFunc(f.RowGroups, func(g format.RowGroup) bool {
		return g.Columns[chunks-1].MetaData.Statistics.NullCount < g.NumRows
	}) {
		chunks-- // _extra is null throughout
	}
	for i := range f.RowGroups {
		f.RowGroups[i].Columns = f.RowGroups[i].Columns[:chunks]
	}
	// The schema has the root and bbox beside the chunks' columns, and the root has bbox for its edges.
	f.Schema, f.ColumnOrders = f.Schema[:chunks+2], f.ColumnOrders[:chunks]
	f.Schema[0].NumChildren.Set(int32(chunks - 3))
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), f)
	if err != nil {
		return err
	}
	return p.put(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), parquetMagic...))
}
