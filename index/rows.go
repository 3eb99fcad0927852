package index

import (
	"context"
	"iter"
	"math"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

// Row is a shape, the record it came from, and perhaps its distance. It has only
// those attributes that are not null; Attribute returns null for the others.
//
// A value has its column's kind. One in a json column, or one that did not fit its column,
// has its own: Text, Int, Float or Bool, and JSON only for an object, an array or a
// number that neither Int nor Float holds.
type Row struct {
	schemas.Row
	// Distance is from Query.Nearest to the shape's nearest point, and 0 if that is not set.
	Distance float64
}

// Rows yields the rows that q chooses: nearest first if q.Nearest is set, and else
// in an order that is fixed for a version. An error comes last, with a nil row.
//
// Each row is the caller's to keep or change: it shares no memory with another.
func (x *Index) Rows(ctx context.Context, q Query) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		s, err := x.prepare(q)
		if err == nil {
			err = s.rows(ctx, func(row *Row) bool {
				row.typeScalars()
				return yield(row, nil)
			})
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// typeScalars is not for exports, which print JSON as it was written.
func (r *Row) typeScalars() {
	typed := r.Attributes[:0]
	for _, a := range r.Attributes {
		a.Value = typing.Scalar(a.Value)
		if a.Value.Kind() != schemas.Null {
			typed = append(typed, a)
		}
	}
	r.Attributes = typed
}

// rows returns nil once yield has returned false.
func (s *search) rows(ctx context.Context, yield func(*Row) bool) error {
	if s.ruler != nil {
		return newNearest(s).run(ctx, yield)
	}
	scanner, left := scanner{search: s, readsRows: true}, s.limit
	return scanner.scanAll(ctx, nil, func(c *segment.Cursor, i int) error {
		row, err := scanner.copyRow(c, i)
		left--
		if err == nil && (!yield(row) || left == 0) {
			return errEnough
		}
		return err
	})
}

// copyRow reads a row into memory of its own.
func (s *scanner) copyRow(c *segment.Cursor, i int) (*Row, error) {
	if err := c.Row(i, &s.row); err != nil {
		return nil, err
	}
	size := len(s.row.Geometry) + len(s.row.Key)
	for _, a := range s.row.Attributes {
		size += len(a.Value.Data())
	}
	memory := make([]byte, 0, size)
	own := func(b []byte) []byte {
		if b == nil {
			return nil
		}
		memory = append(memory, b...)
		return memory[len(memory)-len(b) : len(memory) : len(memory)]
	}
	row := &Row{Row: s.row}
	row.CRS, row.Geometry, row.Key = s.crs, own(row.Geometry), own(row.Key)
	row.Attributes = make([]schemas.Attribute, len(s.row.Attributes))
	for i, a := range s.row.Attributes {
		switch a.Value.Kind() {
		case schemas.Text:
			a.Value = schemas.TextValue(own(a.Value.Data()))
		case schemas.Bytes:
			a.Value = schemas.BytesValue(own(a.Value.Data()))
		case schemas.JSON:
			a.Value = schemas.JSONValue(own(a.Value.Data()))
		}
		row.Attributes[i] = a
	}
	return row, nil
}

// Count returns how many rows Rows would yield. It reads no part of the tree that
// lies wholly inside or outside the filters.
func (x *Index) Count(ctx context.Context, q Query) (int64, error) {
	s, err := x.prepare(q)
	if err != nil {
		return 0, err
	}
	if !math.IsInf(s.radius, 1) {
		s.narrow(s.ruler.Within(s.radius))
	}
	var count int64
	scanner := scanner{search: s}
	err = scanner.scanAll(ctx, func(rows int64) { count += rows }, func(*segment.Cursor, int) error {
		count++
		if count >= s.limit {
			return errEnough
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return min(count, s.limit), nil
}
