package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// ShapeColumns are the positions of a table's columns that hold its shapes: either
// Geometry, or X, Y and perhaps Z. The others are -1.
type ShapeColumns struct{ Geometry, X, Y, Z int }

// Has reports whether column i is one of them.
func (s ShapeColumns) Has(i int) bool { return i == s.Geometry || i == s.X || i == s.Y || i == s.Z }

// FindShapeColumns finds the columns that format names, or else those with the
// usual names. A column of geometries is preferred to coordinates, unless a sample
// shows that it holds something else, as a column named "shape" may.
func FindShapeColumns(format schemas.Format, names []string, holdsShapes func(column int) bool) (ShapeColumns, error) {
	for _, name := range []string{format.Geometry, format.X, format.Y, format.Z} {
		if name != "" && findColumn(names, name, nil) < 0 {
			return ShapeColumns{}, fmt.Errorf("no column is named %q: the columns are %s", name, listColumns(names))
		}
	}
	whole := ShapeColumns{findColumn(names, format.Geometry, geometryNames), -1, -1, -1}
	point := ShapeColumns{-1, findColumn(names, format.X, xNames), findColumn(names, format.Y, yNames), findColumn(names, format.Z, zNames)}
	// A latitude makes no pair with an x, which may be in metres.
	if format.X+format.Y == "" && point.X >= 0 && point.Y >= 0 && (len(names[point.X]) == 1) != (len(names[point.Y]) == 1) {
		point.X, point.Y = findColumn(names, "x", nil), findColumn(names, "y", nil)
	}
	hasPoint := point.X >= 0 && point.Y >= 0
	if hasPoint && format.Z == "" && len(names[point.X]) > 1 {
		point.Z = -1 // beside a longitude, z is something else
	}
	switch {
	case format.Geometry != "":
		return whole, nil
	case whole.Geometry >= 0 && format.X+format.Y == "" && (!hasPoint || holdsShapes == nil || holdsShapes(whole.Geometry)):
		return whole, nil
	case hasPoint:
		return point, nil
	}
	return ShapeColumns{}, fmt.Errorf(
		"no geometry or longitude and latitude among the columns %s: name them with --geometry, or --x and --y", listColumns(names))
}

// Name records the columns in format, so that a reader need not find them again.
func (s ShapeColumns) Name(format *schemas.Format, names []string) {
	name := func(i int) string {
		if i < 0 {
			return ""
		}
		return names[i]
	}
	format.Geometry, format.X, format.Y, format.Z = name(s.Geometry), name(s.X), name(s.Y), name(s.Z)
}

func findColumn(names []string, asked string, usual []string) int {
	if asked != "" {
		if i := slices.Index(names, asked); i >= 0 {
			return i
		}
		usual = []string{asked}
	}
	for _, want := range usual {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, want) }); i >= 0 {
			return i
		}
	}
	return -1
}

func listColumns(names []string) string {
	const shown = 30
	if len(names) > shown {
		return fmt.Sprintf("%.40q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%.40q", names)
}

// DistinctNames gives a blank name its position, as in column_3, and a repeated
// name a suffix, as in name_1.
func DistinctNames(names []string) []string {
	distinct := make([]string, len(names))
	taken, repeats := map[string]bool{}, map[string]int{}
	for _, name := range names {
		taken[name] = true
	}
	for i, given := range names {
		base := cmp.Or(given, "column_"+strconv.Itoa(i+1))
		name := base
		for taken[name] && (name != given || repeats[base] > 0) {
			repeats[base] = max(repeats[base], 1) + 1
			name = base + "_" + strconv.Itoa(repeats[base]-1)
		}
		distinct[i], taken[name], repeats[base] = name, true, max(repeats[base], 1)
	}
	return distinct
}

// tableShape builds the shape of one row of a table after another.
type tableShape struct {
	schemas.Shape
	wkb   []byte
	srids srids
}

func (t *tableShape) setNull() { t.Geometry, t.CRS = nil, schemas.Undeclared }

func (t *tableShape) set(wkb []byte, srid int, err error) error {
	t.wkb, t.Geometry, t.CRS = wkb, wkb, t.srids.crs(srid)
	return err
}

// setText reads WKT, WKB in hex or GeoJSON. Blank text is a null geometry.
func (t *tableShape) setText(text []byte) error {
	switch text = bytes.TrimSpace(text); {
	case isMissing(text):
		t.setNull()
		return nil
	case text[0] == '{':
		wkb, err := geometry.AppendGeoJSON(t.wkb[:0], text)
		return t.set(wkb, 0, err)
	default:
		return t.set(geometry.AppendText(t.wkb[:0], text))
	}
}

// coordinate is one cell of a point. The zero coordinate is blank.
type coordinate struct {
	value   float64
	present bool
}

var errHalfPoint = errors.New("a coordinate is blank and another is not")

// setPoint takes x, y and z. If all are blank the geometry is null.
func (t *tableShape) setPoint(c *[3]coordinate) error {
	switch {
	case c[0].present && c[1].present && c[2].present:
		return t.set(geometry.AppendPointZ(t.wkb[:0], c[0].value, c[1].value, c[2].value), 0, nil)
	case c[0].present && c[1].present:
		return t.set(geometry.AppendPoint(t.wkb[:0], c[0].value, c[1].value), 0, nil)
	case c[0].present || c[1].present || c[2].present:
		return errHalfPoint
	default:
		t.setNull()
		return nil
	}
}

// parse reads text, which may be blank, and reports whether it could.
func (c *coordinate) parse(text []byte) bool {
	if c.value, c.present = number.Parse(text); c.present {
		return true
	}
	if text = bytes.TrimSpace(text); bytes.HasPrefix(text, []byte("−")) { // as copied from a web page
		text = bytes.Replace(text, []byte("−"), []byte("-"), 1)
	}
	c.value, c.present = number.Parse(text)
	return c.present || isMissing(text)
}

// isMissing knows how R and databases write a missing geometry or coordinate.
func isMissing(text []byte) bool {
	return len(text) == 0 || string(text) == "NA" || string(text) == "NULL" || string(text) == `\N`
}
