package partitioner

import (
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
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
	if c.task.Plan.Settings.Pairs {
		return errors.New("a job with a Reducer takes pairs, not shapes")
	}
	cell, box := manifest.NullCell, schemas.NoBox()
	if s.Geometry != nil {
		var err error
		if box, err = schemas.BoxOf(s.Geometry); err == nil && !box.IsEmpty() {
			err = c.admit(s.CRS, box)
		}
		if err != nil {
			return c.refuse(err)
		}
	}
	if !box.IsEmpty() && c.locator != nil {
		cell = c.locator.Best(box)
	}
	c.mapped.Rows++
	return c.emitRow(&c.encoder, cell, box, s)
}

// Shapes reads a record in the index's format and calls each for every shape,
// which is valid only during the call. What cannot be read is rejected.
func (c *Context) Shapes(r *schemas.Record, each func(*schemas.Shape) error) error {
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
	if s.failed = err != nil; !s.failed && s.refusal != nil {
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

// admit says why a shape does not belong in the index's CRS. While a sample is
// still to settle the CRS, every shape does.
func (c *Context) admit(declared schemas.CRS, box schemas.Box) error {
	index, asked := c.task.Plan.CRS, c.task.Plan.Settings.CRS
	if declared == schemas.Planar && asked == index {
		declared = index // the user has said what the unknown system is
	}
	switch {
	case index == schemas.Undeclared:
		return nil
	case declared != index && declared != schemas.Undeclared:
		return fmt.Errorf("its CRS is %.40s, but the index's is %.40s", declared, index)
	case declared != index && index != schemas.LonLat && index != schemas.Planar && asked != index:
		return fmt.Errorf("it declares no CRS, while others declare %.40s: pass --crs if that is its CRS too", index)
	case c.degrees && !degrees.Covers(box):
		return fmt.Errorf("longitude %s, latitude %s is off the globe: pass --crs if the coordinates are not degrees",
			span(box.MinX, box.MaxX), span(box.MinY, box.MaxY))
	}
	return nil
}

func span(low, high float64) string {
	if low == high {
		return fmt.Sprint(low)
	}
	return fmt.Sprint(low, " to ", high)
}

// degrees has room for longitudes from 0 to 360, lines unwrapped past 180, and rounding.
var degrees = schemas.Box{MinX: -360.000001, MinY: -90.000001, MaxX: 360.000001, MaxY: 90.000001}

func inDegrees(c schemas.CRS) bool { return c != schemas.Undeclared && crs.Geographic(c) }
