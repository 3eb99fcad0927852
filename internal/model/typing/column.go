// Package typing decides which kind a piece of text is, which column a field goes
// to, and which type that column has. It knows nothing of where values come from.
package typing

import (
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// MaxColumns limits an index's attribute columns. Further fields go to _extra.
const MaxColumns = 2000

// Seen sums up a field's values: enough to tell which types hold them all.
type Seen uint16

const (
	seenWideInt   Seen = 1 << (schemas.JSON + 1 + iota) // an integer that a float64 may round
	seenUnspelled                                       // a value that did not arrive as text
)

// SeenOf sums up one value.
func SeenOf(v schemas.Value) Seen {
	if v.Kind() == schemas.Null {
		return 0
	}
	s := Seen(1) << v.Kind()
	if v.Kind() == schemas.Int && (v.Int() > 1<<53 || v.Int() < -1<<53) {
		s |= seenWideInt
	}
	if _, spelled := v.Spelling(); v.Kind() != schemas.Text && !spelled {
		s |= seenUnspelled
	}
	return s
}

// fits reports whether a column of type k holds all the values without loss.
func (s Seen) fits(k schemas.Kind) bool {
	kinds := s &^ (seenWideInt | seenUnspelled)
	switch k {
	case schemas.Null:
		return s == 0
	case schemas.Float:
		return kinds&^(1<<schemas.Int|1<<schemas.Float) == 0 && s&seenWideInt == 0
	case schemas.Text:
		return s&seenUnspelled == 0
	case schemas.JSON:
		return true
	default:
		return kinds&^(1<<k) == 0
	}
}

// Field is an attribute's name and what one attempt saw of its values.
type Field struct {
	Name string `json:"name"`
	Seen Seen   `json:"seen"`
}

// Column is where a field's values are stored.
type Column struct {
	// Name is the column's name in Parquet and Delta.
	Name string `json:"name"`
	// Field is the attribute's name in the input, and in query results.
	Field string `json:"field"`
	// Type is Null until the field has had a value. Segments leave such a column
	// out, so that it can take any type later without a rewrite.
	Type schemas.Kind `json:"type"`
	Seen Seen         `json:"seen"`
}

// Fit returns v as a value of the column's type, or false if it belongs in
// _extra. Text that has to be made is appended to scratch, which may be nil.
func (c *Column) Fit(v schemas.Value, scratch *[]byte) (schemas.Value, bool) {
	switch {
	case v.Kind() == c.Type, v.Kind() == schemas.Null:
		return v, true
	case !SeenOf(v).fits(c.Type):
		return v, false
	case c.Type == schemas.Float:
		return schemas.FloatValue(float64(v.Int())), true
	}
	if spelling, _ := v.Spelling(); c.Type == schemas.Text && len(spelling) > 0 {
		return schemas.TextValue(spelling), true
	}
	if scratch == nil {
		scratch = new([]byte)
	}
	start := len(*scratch)
	if c.Type == schemas.Text {
		*scratch = v.AppendText(*scratch)
		return schemas.TextValue((*scratch)[start:]), true
	}
	*scratch = v.AppendJSON(*scratch)
	return schemas.JSONValue((*scratch)[start:]), true
}

// Columns are an index's attribute columns, in the order first seen.
type Columns []Column

// Evolve returns the columns after one plan, given the fields of each of its
// attempts. A new column takes the first type that fits all its values, and an
// Int column that meets a fraction becomes Float; then widened is true and the
// stored segments need rewriting. No other type ever changes.
func (cs Columns) Evolve(attempts ...[]Field) (next Columns, widened bool) {
	next = slices.Clone(cs)
	byField := make(map[string]int, len(cs))
	names := newNamer(cs)
	for i, c := range cs {
		byField[c.Field] = i
	}
	for _, f := range slices.Concat(attempts...) {
		if i, ok := byField[f.Name]; ok {
			next[i].Seen |= f.Seen
		} else if len(next) < MaxColumns {
			byField[f.Name] = len(next)
			next = append(next, Column{Name: names.name(f.Name), Field: f.Name, Seen: f.Seen})
		}
	}
	for i := range next {
		switch c := &next[i]; {
		case c.Type == schemas.Null:
			for !c.Seen.fits(c.Type) {
				c.Type++
			}
		case c.Type == schemas.Int && c.Seen&(1<<schemas.Float|seenWideInt) == 1<<schemas.Float:
			c.Type, widened = schemas.Float, true
		}
	}
	return next, widened
}
