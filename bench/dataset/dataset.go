// Package dataset holds the benchmarks' inputs: two seeded synthetic sets and
// two real ones. It knows nothing of what is measured on them.
package dataset

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// Names are the sets that Find knows.
var Names = []string{"polygons", "points", "islands", "cities"}

// Column is an attribute of every shape of a set.
type Column struct {
	Name string       `json:"name"`
	Kind schemas.Kind `json:"kind"`
}

// Set is shapes of one type, in longitude and latitude. As JSON it tells a peer how to read it.
type Set struct {
	Name string `json:"name"`
	// ID differs between sets that hold different shapes.
	ID      string   `json:"id"`
	Columns []Column `json:"columns"`
	// X and Y name the CSV columns of points. Polygons are in a column named wkt.
	X string `json:"x"`
	Y string `json:"y"`

	// A set is either rows drawn from seed, or the gzipped CSV at source.
	seed   uint64
	rows   int
	source string
}

// Visitor takes one shape: its WKB and a value for each column, valid during the call.
type Visitor func(wkb []byte, values []schemas.Value) error

// Find returns a set. size 1 is 2 million polygons or 5 million points. The real
// sets, which lie in folder, take no seed or size.
func Find(name string, seed uint64, size float64, folder string) (Set, error) {
	id, kind := Column{"id", schemas.Int}, Column{"kind", schemas.Text}
	text := func(name string) Column { return Column{name, schemas.Text} }
	s := Set{Name: name, ID: name, seed: seed}
	switch name {
	case "polygons":
		s.rows, s.Columns = int(2e6*size), []Column{id, kind, {"measure", schemas.Float}, text("label")}
	case "points":
		s.rows, s.Columns, s.X, s.Y = int(5e6*size), []Column{id, kind, {"measure", schemas.Float}}, "lon", "lat"
	case "islands":
		s.source, s.Columns = filepath.Join(folder, "gshhg_islands_lakes.csv.gz"), []Column{id, {"level", schemas.Int}}
	case "cities":
		s.source, s.X, s.Y = filepath.Join(folder, "geonames_cities.csv.gz"), "lng", "lat"
		s.Columns = []Column{text("name"), text("country"), text("admin1"), text("admin2")}
	default:
		return Set{}, fmt.Errorf("unknown set %q: choose from %v", name, Names)
	}
	if s.Synthetic() {
		if s.rows < 100 {
			return Set{}, fmt.Errorf("size %v gives fewer than 100 %s", size, name)
		}
		s.ID = fmt.Sprintf("%s-%d-seed%d", name, s.rows, seed)
	}
	return s, nil
}

// Synthetic reports whether the set follows the seed and the size.
func (s Set) Synthetic() bool { return s.source == "" }

// Each visits the shapes, always in the same order.
func (s Set) Each(visit Visitor) error {
	if s.Synthetic() {
		return s.generate(visit)
	}
	return s.read(visit)
}

// Boxes returns each shape's box, and the bytes of its geometry and values.
func (s Set) Boxes() (boxes []schemas.Box, weights []float64, err error) {
	boxes = slices.Grow(boxes, s.rows)
	err = s.Each(func(wkb []byte, values []schemas.Value) error {
		box, err := schemas.BoxOf(wkb)
		weight := len(wkb)
		for _, v := range values {
			weight += max(len(v.Data()), 8)
		}
		boxes, weights = append(boxes, box), append(weights, float64(weight))
		return err
	})
	return boxes, weights, err
}
