package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// tableShape builds the shape of one row of a table after another.
type tableShape struct {
	schemas.Shape
	wkb   []byte
	srids srids
	// locator reads cell, if that is a JSON object.
	locator locator
	cell    field.Field
}

func (t *tableShape) setNull() { t.Geometry, t.CRS = nil, schemas.Undeclared }

func (t *tableShape) set(wkb []byte, srid int, err error) error {
	t.wkb, t.Geometry, t.CRS = wkb, wkb, t.srids.crs(srid)
	return err
}

// setText reads a column's WKT, WKB in hex or GeoJSON. Blank text is a null geometry.
func (t *tableShape) setText(column string, text []byte) error {
	text = bytes.TrimSpace(text)
	switch {
	case geofield.IsMissing(text):
		t.setNull()
		return nil
	case text[0] == '{':
		return t.setObject(column, text)
	}
	err := t.set(geometry.AppendText(reserve(t.wkb, text, ','), text))
	if err == nil {
		return nil
	}
	if hint := geofield.PairHint(column, text); hint != "" {
		return errors.New("column " + hint)
	}
	return fmt.Errorf("column %s: %w", column, err)
}

// setObject keeps a cell as an attribute too if it says more than a geometry, as a Feature may.
func (t *tableShape) setObject(column string, text []byte) error {
	t.cell = field.Field{Name: append(t.cell.Name[:0], column...), Value: schemas.TextValue(text)}
	t.locator.nested, t.locator.paths = t.locator.nested[:0], t.locator.paths[:0]
	g, err := t.locator.geometryOf(reserve(t.wkb, text, '['), &t.cell, 0)
	t.setNull()
	if len(g.wkb) > 0 {
		t.wkb, t.Geometry, t.CRS = g.wkb, g.wkb, g.crs
	}
	if g.spent[0] == nil {
		t.Attributes = typing.AppendAttribute(t.Attributes, column, t.cell.Value)
	}
	return err
}

// setPair reads a column's two coordinates in one text.
func (t *tableShape) setPair(column string, text []byte, latFirst bool) error {
	point, err := geofield.ParsePair(text, latFirst)
	if err != nil {
		return fmt.Errorf("column %s: %w", column, err)
	}
	return t.setPoint(&point)
}

var errHalfPoint = errors.New("a coordinate is blank and another is not")

// setPoint takes x, y and z. If all are blank the geometry is null.
func (t *tableShape) setPoint(c *[3]geofield.Coordinate) error {
	switch {
	case c[0].Present && c[1].Present && c[2].Present:
		return t.set(geometry.AppendPointZ(t.wkb[:0], c[0].Value, c[1].Value, c[2].Value), 0, nil)
	case c[0].Present && c[1].Present:
		return t.set(geometry.AppendPoint(t.wkb[:0], c[0].Value, c[1].Value), 0, nil)
	case c[0].Present || c[1].Present || c[2].Present:
		return errHalfPoint
	default:
		t.setNull()
		return nil
	}
}

// maxTableWork limits a record's cells, absent ones included, and the bytes of names that its
// rejects repeat. Both grow as its rows times its columns, and so as the square of its size.
const maxTableWork = 1 << 28

var errTableWork = errors.New("the record has too many rows for so many columns: split it")
