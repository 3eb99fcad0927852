// Package history is the spatial job in which every record adds rows: shapes are
// keyed by their best cell, and each cell's rows become R-tree segments.
package history

import (
	"fmt"

	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/schemas"
)

// Job is a spatial history.
type Job struct{}

// collector sends each shape to the cell that it overlaps most.
type collector struct {
	job.Attempt
	locator *cells.Locator
	degrees bool
	census  typing.Census
	// voting is the record of the last shape. voted says that its CRS has been counted.
	voting          schemas.Offset
	fromFile, voted bool

	rows, rejects wire.RowEncoder
	converted     schemas.Shape
	scratch       []byte
}

func (Job) Collector(attempt job.Attempt) job.Collector {
	c := &collector{Attempt: attempt, degrees: attempt.Plan.CRS != schemas.Undeclared && crs.Geographic(attempt.Plan.CRS)}
	if len(attempt.Cells) > 0 {
		c.locator = cells.NewLocator(attempt.Cells)
	}
	if attempt.Plan.Settings.Built {
		c.rows.Place = attempt.Place
	}
	return c
}

func (c *collector) Shape(s *schemas.Shape) (refusal, err error) {
	cell, box := manifest.NullCell, schemas.NoBox()
	if s.Geometry != nil {
		box, refusal = schemas.BoxOf(s.Geometry)
		if refusal != nil {
			return refusal, nil
		}
	}
	c.count(s.CRS, box)
	if !box.IsEmpty() {
		if refusal := c.admit(s.CRS, box); refusal != nil {
			return refusal, nil
		}
		if c.locator != nil {
			cell = c.locator.Best(box)
		}
	}
	if types := c.Plan.Settings.Types; len(types) > 0 {
		c.converted.Geometry, c.converted.Attributes = s.Geometry, types.Convert(c.converted.Attributes[:0], s.Attributes)
		s = &c.converted
	}
	c.scratch = c.rows.AppendRest(c.scratch[:0], s, c.Origin)
	return nil, c.Shuffle.Row(cell, box, s.Geometry, c.scratch)
}

// count adds a shape to the census. One record of many shapes must not outvote the others.
func (c *collector) count(declared schemas.CRS, box schemas.Box) {
	another := c.census.Shapes == 0 || c.voting != c.Origin.Offset
	if another {
		c.voting, c.fromFile = c.Origin.Offset, c.Plan.Settings.Built || c.FromFile()
	}
	if another || c.fromFile {
		c.census.Voters++
		c.rows.Voter, c.voted = c.census.Voters, false
	}
	c.census.Shapes++
	if !c.voted && !box.IsEmpty() {
		c.census.Vote(declared, box)
		c.voted = true
	}
}

// admit says why a shape does not belong in the index's CRS. While a sample is
// still to settle the CRS, every shape does.
func (c *collector) admit(declared schemas.CRS, box schemas.Box) error {
	index, asked := c.Plan.CRS, c.Plan.Settings.CRS
	if declared == schemas.Planar && asked == index {
		declared = index // the user has said what the unknown system is
	}
	switch {
	case index == schemas.Undeclared:
		return nil
	case declared != index && declared != schemas.Undeclared:
		return fmt.Errorf("its CRS is %s, but the index's is %s", crs.Name(declared), crs.Name(index))
	case declared != index && index != schemas.LonLat && index != schemas.Planar && asked != index:
		return fmt.Errorf("it declares no CRS, while others declare %s: pass --crs if that is its CRS too", crs.Name(index))
	case c.degrees && !typing.Degrees.Covers(box):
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

func (*collector) Pair(_, _ []byte) (bool, error) { return false, nil }

// Reject stores r as a row of a reserved cell, so that compaction, replay and
// verify serve it with no code of their own.
func (c *collector) Reject(r schemas.Reject) error {
	shape := typing.RejectShape(r)
	c.scratch = c.rejects.AppendRest(c.scratch[:0], &shape, c.Origin)
	return c.Shuffle.Row(manifest.RejectCell, schemas.NoBox(), shape.Geometry, c.scratch)
}

func (c *collector) Census() typing.Census {
	c.census.Fields = c.rows.Fields()
	return c.census
}
