package typing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// A census is written in every commit, so it keeps count of only so much.
const (
	maxRareFields   = 256
	maxRareName     = 256
	maxRivalSystems = 4
)

// Census counts what shapes have shown of their fields and their CRS. It counts voters:
// a record is one however many shapes it has, but each row of a file is its own.
type Census struct {
	// Shapes counts the rows, and the shapes that were rejected for their CRS.
	Shapes int64   `json:"shapes"`
	Voters int64   `json:"voters"`
	Fields []Field `json:"fields,omitempty"`
	// Declared counts the voters by the CRS that they declare. The others are
	// counted by whether their coordinates could be degrees.
	Declared   map[schemas.CRS]int64 `json:"declared,omitempty"`
	Degrees    int64                 `json:"degrees,omitzero"`
	NotDegrees int64                 `json:"notDegrees,omitzero"`
}

// Degrees has room for longitudes from 0 to 360, lines unwrapped past 180, and rounding.
var Degrees = schemas.Box{MinX: -360.000001, MinY: -90.000001, MaxX: 360.000001, MaxY: 90.000001}

// nearlyDegrees has room for latitude 91, which AIS sends for "no fix".
var nearlyDegrees = schemas.Box{MinX: Degrees.MinX, MinY: -91, MaxX: Degrees.MaxX, MaxY: 91}

// Vote counts a shape's CRS.
func (c *Census) Vote(declared schemas.CRS, box schemas.Box) {
	switch {
	case declared != schemas.Undeclared:
		if c.Declared == nil {
			c.Declared = map[schemas.CRS]int64{}
		}
		c.Declared[declared]++
	case nearlyDegrees.Covers(box):
		c.Degrees++
	default:
		c.NotDegrees++
	}
}

// Sum adds censuses up, and changes none of them.
func Sum(parts ...Census) Census {
	sum, byName := Census{Declared: map[schemas.CRS]int64{}}, map[string]int{}
	for _, part := range parts {
		sum.Shapes += part.Shapes
		sum.Voters += part.Voters
		sum.Degrees += part.Degrees
		sum.NotDegrees += part.NotDegrees
		for crs, n := range part.Declared {
			sum.Declared[crs] += n
		}
		for _, f := range part.Fields {
			i, known := byName[f.Name]
			if !known {
				i = len(sum.Fields)
				byName[f.Name], sum.Fields = i, append(sum.Fields, Field{Name: f.Name})
			}
			sum.Fields[i].Values.add(&f.Values)
			for class, place := range f.Places {
				sum.Fields[i].note(class, place)
			}
		}
	}
	return sum
}

// CRS returns the system that most voters belong in. Those that declare none are taken
// to be in one: lon/lat if most of them could be, and else an unknown one.
func (c *Census) CRS() schemas.CRS {
	votes := maps.Collect(maps.All(c.Declared))
	if c.NotDegrees > c.Degrees {
		votes[schemas.Planar] += c.Degrees + c.NotDegrees
	} else {
		votes[schemas.LonLat] += c.Degrees
	}
	best := schemas.LonLat
	for _, crs := range slices.Sorted(maps.Keys(votes)) {
		if votes[crs] > votes[best] {
			best = crs
		}
	}
	return best
}

// Trimmed returns what is worth storing: the fields that have columns, the
// commonest of the others, and the commonest systems.
func (c Census) Trimmed(columns Columns) Census {
	has := columns.types()
	var rare []Field
	for _, f := range slices.Backward(c.Fields) { // among equals, a new field may yet become common
		if _, ok := has[f.Name]; !ok && len(f.Name) <= maxRareName {
			rare = append(rare, f)
		}
	}
	slices.SortStableFunc(rare, func(a, b Field) int { return cmp.Compare(b.Values.mentions(), a.Values.mentions()) })
	for _, f := range rare[:min(len(rare), maxRareFields)] {
		has[f.Name] = schemas.Null
	}
	all, declared := c.Fields, c.Declared
	c.Fields, c.Declared = nil, nil
	for _, f := range all {
		if _, ok := has[f.Name]; ok {
			c.Fields = append(c.Fields, Field{Name: f.Name, Values: f.Values})
		}
	}
	systems := slices.SortedFunc(maps.Keys(declared), func(a, b schemas.CRS) int {
		return cmp.Or(cmp.Compare(declared[b], declared[a]), cmp.Compare(a, b))
	})
	if len(systems) > 0 {
		c.Declared = map[schemas.CRS]int64{}
	}
	for _, crs := range systems[:min(len(systems), maxRivalSystems)] {
		c.Declared[crs] = declared[crs]
	}
	return c
}
