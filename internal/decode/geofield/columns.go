package geofield

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/schemas"
)

// NoHeight as a Format's Z keeps a column named z an attribute.
const NoHeight = "none"

// ErrNoShape means that no column has a usual name.
var ErrNoShape = errors.New("no geometry or longitude and latitude")

// Named reports whether format names the fields that hold the shape.
func Named(format schemas.Format) bool {
	return format.Geometry != "" || format.X != "" || format.Y != "" || format.LatLon != "" || format.LonLat != ""
}

// Validate refuses a format that names the shape's fields in two ways.
func Validate(format schemas.Format) error {
	ways := []string{format.Geometry, format.X + format.Y + format.Z, format.LatLon, format.LonLat}
	if len(slices.DeleteFunc(ways, func(way string) bool { return way == "" })) > 1 {
		return errors.New("give only one of --geometry, --x with --y, --latlon and --lonlat")
	}
	return nil
}

// Columns are the positions of a table's columns that hold its shapes: Geometry, or a
// Pair of coordinates in one cell, or X, Y and perhaps Z. The others are -1.
type Columns struct {
	Geometry, Pair, X, Y, Z int
	// LatFirst is the order of Pair.
	LatFirst bool
	// UsualZ says that Z was chosen by its name alone, so text in it is an attribute.
	UsualZ bool
}

// NoColumns is for a table that has its geometry apart from its columns.
func NoColumns() Columns { return Columns{Geometry: -1, Pair: -1, X: -1, Y: -1, Z: -1} }

// Has reports whether column i is one of them.
func (c *Columns) Has(i int) bool {
	return i == c.X || i == c.Y || i == c.Geometry || i == c.Z || i == c.Pair
}

// Find finds the columns that format names, or else those with the usual names. A
// column of geometries is preferred to coordinates, unless a sample shows that it
// holds something else, as a column named "shape" may.
func Find(format schemas.Format, names []string, holdsShapes func(column int) bool) (Columns, error) {
	for i, name := range []string{format.Z, format.Geometry, format.X, format.Y, format.LatLon, format.LonLat} {
		if name != "" && Index(names, name) < 0 && (i > 0 || name != NoHeight) {
			return Columns{}, fmt.Errorf("no column is named %q: the columns are %s", name, list(names))
		}
	}
	whole := NoColumns()
	if pair := cmp.Or(format.LatLon, format.LonLat); pair != "" {
		whole.Pair, whole.LatFirst = Index(names, pair), format.LatLon != ""
		return whole, nil
	}
	if format.Geometry != "" {
		whole.Geometry = Index(names, format.Geometry)
		return whole, nil
	}
	var usual Usual
	for i, name := range names {
		usual.See(i, []byte(name))
	}
	whole.Geometry = usual.Field(Geometry)
	point, err := findPoint(format, names, &usual)
	hasPoint := point.X >= 0 && point.Y >= 0
	switch {
	case whole.Geometry >= 0 && !Named(format) && (!hasPoint || holdsShapes == nil || holdsShapes(whole.Geometry)):
		return whole, nil
	case hasPoint, err != nil:
		return point, err
	}
	return Columns{}, fmt.Errorf("%w among the columns %s: name them with --geometry, or --x and --y, or --latlon", ErrNoShape, list(names))
}

func findPoint(format schemas.Format, names []string, usual *Usual) (c Columns, err error) {
	c = NoColumns()
	either := func(asked string, first, second Role) int {
		switch {
		case asked != "":
			return Index(names, asked)
		case usual.Field(first) >= 0:
			return usual.Field(first)
		}
		return usual.Field(second)
	}
	if Named(format) {
		c.X, c.Y = either(format.X, Lon, X), either(format.Y, Lat, Y)
	} else {
		c.X, c.Y, _ = usual.Point(true)
	}
	if c.X < 0 && !Named(format) {
		spelled := make([][]byte, len(names))
		for i, name := range names {
			spelled[i] = []byte(name)
		}
		c.X, c.Y, err = Pair(len(names), func(i int) []byte { return spelled[i] })
	}
	switch {
	case format.Z == "" && c.X >= 0 && len(names[c.X]) == 1:
		c.Z, c.UsualZ = usual.Field(Z), true
	case format.Z != "" && format.Z != NoHeight:
		c.Z = Index(names, format.Z)
	}
	return c, err
}

// Name records the columns in format, so that a reader finds the same ones.
func (c *Columns) Name(format *schemas.Format, names []string) {
	switch {
	case c.Geometry >= 0:
		format.Geometry = names[c.Geometry]
	case c.X >= 0:
		format.X, format.Y = names[c.X], names[c.Y]
	}
}

// Index returns the column with that name, or else with it in another letter case, or -1.
func Index(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func list(names []string) string {
	const shown = 30
	if len(names) > shown {
		return fmt.Sprintf("%.40q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%.40q", names)
}
