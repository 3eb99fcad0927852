package input

import (
	"context"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/schemas"
)

// Shapes turns Go values into records. Their CRS and fields may differ from one to the next.
type Shapes struct {
	Output
	rows *rowWriter
	// crs is that of the shapes in rows, as they spell it.
	crs schemas.CRS
}

// Add sends a shape, or keeps it until its record is full. It keeps no reference to shape.
func (s *Shapes) Add(ctx context.Context, shape *schemas.Shape) error {
	if s.rows == nil || shape.CRS != s.crs {
		system, err := crs.Parse(string(shape.CRS))
		if err != nil {
			return err
		}
		if err := s.Flush(ctx); err != nil {
			return err
		}
		out, err := s.open("", schemas.Format{Name: packed.Format, CRS: system})
		if err != nil {
			return err
		}
		s.rows, s.crs = &rowWriter{out: out}, shape.CRS
	}
	if s.rows.count == 0 { // a record names only the fields of its own shapes
		s.rows.encoder = packed.Encoder{}
	}
	return s.rows.add(ctx, shape)
}

// Flush sends the shapes that wait.
func (s *Shapes) Flush(ctx context.Context) error {
	if s.rows == nil {
		return nil
	}
	return s.rows.flush(ctx)
}

// rowWriter gathers typed shapes into records.
type rowWriter struct {
	out *stream
	// first is the number of the first row in rows, from 1, and count is how many there are.
	first, count       int64
	encoder            packed.Encoder
	row, rows, scratch []byte
}

func (w *rowWriter) add(ctx context.Context, s *schemas.Shape) error {
	w.row = w.encoder.AppendRow(w.row[:0], s)
	// A long row travels alone, so that it takes no others over the topic's limit.
	if len(w.row) > w.out.RecordBytes/2 {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.rows = packed.AppendFrame(w.rows, w.row)
	w.count++
	if len(w.rows) < w.out.RecordBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *rowWriter) flush(ctx context.Context) error {
	if w.count == 0 {
		return nil
	}
	w.scratch = append(w.encoder.AppendNames(w.scratch[:0]), w.rows...)
	first := w.first
	w.first, w.count, w.rows = first+w.count, 0, w.rows[:0]
	return w.out.send(ctx, first, w.scratch, Place{})
}
