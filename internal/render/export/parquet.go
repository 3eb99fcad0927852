package export

import (
	"cmp"
	"io"
	"runtime"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// runBytes is how many bytes of rows are encoded at a time, and maxRuns on how many cores.
	runBytes = 8 << 20
	maxRuns  = 4
	// A run this small is one leaf of a segment, whose rows keep their order.
	leafRunBytes, leafRunRows = 32 << 10, 256
)

// parquetWriter gathers rows into runs, and has several encoded at once.
type parquetWriter struct {
	file    *segment.Export
	table   Table
	columns typing.Columns // the table's, then _extra
	fields  []string

	run      []byte
	runRows  int
	encoding []chan encoded
}

type encoded struct {
	run *segment.Run
	err error
}

func newParquet(w io.Writer, t Table) Writer {
	columns := slices.Clone(t.Columns)
	if t.Distance {
		columns = append(columns, schemas.Column{Name: DistanceColumn, Type: schemas.Float})
	}
	columns = append(columns, schemas.Column{Name: typing.ExtraColumn, Type: schemas.JSON})
	var stored []string
	for _, c := range columns {
		stored = append(stored, c.Name)
	}
	// An older index may have stored a name that outside readers fail on.
	names := typing.ColumnNames(stored, func(i int) bool { return i >= len(t.Columns) || IsOrigin(columns[i]) })
	for i, name := range names {
		columns[i] = schemas.Column{Name: name, Field: name, Type: cmp.Or(columns[i].Type, schemas.Text)}
	}
	return &parquetWriter{file: segment.NewExport(w, columns, t.CRS), table: t, columns: columns, fields: names}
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
		fitted, ok := typing.Fit(v, e.columns[i].Type, nil)
		if !ok {
			fitted, e.unlisted = schemas.Value{}, append(e.unlisted, schemas.Attribute{Name: e.Columns[i].Field, Value: v})
		}
		e.shape.Attributes[i].Value = fitted
	}
	extra := &e.shape.Attributes[len(values)].Value
	*extra = (schemas.Value{})
	if len(e.unlisted) > 0 {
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
			if err := p.drain(min(runtime.GOMAXPROCS(0), maxRuns) - 1); err != nil {
				return err
			}
		}
		p.run, p.runRows = wire.AppendFrame(p.run, row), p.runRows+1
	}
	return nil
}

// startRun encodes the rows so far in the background.
func (p *parquetWriter) startRun() {
	done, batch := make(chan encoded, 1), wire.Batch{Fields: p.fields, Rows: p.run}
	p.encoding, p.run, p.runRows = append(p.encoding, done), make([]byte, 0, cap(p.run)), 0
	go func() {
		run, err := p.file.Encode(batch)
		done <- encoded{run, err}
	}()
}

// drain writes the oldest runs until only that many are being encoded.
func (p *parquetWriter) drain(leave int) error {
	for ; len(p.encoding) > leave; p.encoding = p.encoding[1:] {
		oldest := <-p.encoding[0]
		if oldest.err != nil {
			return oldest.err
		}
		if err := p.file.Write(oldest.run); err != nil {
			return err
		}
	}
	return nil
}

func (p *parquetWriter) Close() error {
	p.startRun()
	if err := p.drain(0); err != nil {
		return err
	}
	return p.file.Close()
}
