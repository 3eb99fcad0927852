package partitioner

import (
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/schemas"
)

// BestOverlap is the stock Mapper. It reads a record in the index's format, and
// keys each shape by the cell that it overlaps most.
type BestOverlap struct{ Identity }

// Map places each of the record's shapes.
func (BestOverlap) Map(c *Context, r *schemas.Record) error { return c.Shapes(r, c.placeShape) }

// Place emits one shape as a row of its best cell, or rejects it if its geometry
// is malformed or does not belong in the index's CRS. It keeps nothing of s.
func (BestOverlap) Place(c *Context, s *schemas.Shape) error {
	refusal, err := c.out.Shape(s)
	if refusal != nil {
		return c.refuse(refusal)
	}
	c.mapped.Rows++
	c.origin.Row++
	return c.check(err)
}

// Shapes reads a record in the index's format and calls each for every shape,
// which is valid only during the call. What cannot be read is rejected.
func (c *Context) Shapes(r *schemas.Record, each func(*schemas.Shape) error) error {
	if why := c.checkKey(r); why != nil {
		return c.Reject(schemas.Reject{Reason: why.Error(), Data: r.Value})
	}
	outer := c.sink
	defer func() { c.sink = outer }()
	c.sink = shapeSink{Context: c, each: each}
	err := c.decoder.Decode(c, r, &c.sink)
	if err != nil && !c.sink.failed {
		// Not the Mapper's fault, nor the record's: a later attempt may succeed.
		return c.check(fmt.Errorf("%s: %w", c.place(), err))
	}
	return err
}

// shapeSink is a call of Shapes.
type shapeSink struct {
	*Context
	each    func(*schemas.Shape) error
	failed  bool
	refusal error
}

func (s *shapeSink) Shape(shape *schemas.Shape) error {
	s.refusal = nil
	err := s.each(shape)
	s.failed = err != nil
	if !s.failed && s.refusal != nil {
		return &decode.RefusalError{Why: s.refusal}
	}
	s.mapped.Shapes++
	return err
}

// refuse rejects the input of a shape that cannot be placed. Within Shapes, the
// decoder knows which line of the record that is.
func (c *Context) refuse(why error) error {
	if c.sink.each == nil {
		return c.Reject(schemas.Reject{Reason: why.Error(), Data: c.record.Value})
	}
	c.sink.refusal = why
	return nil
}
