package schemas

import (
	"slices"
	"strconv"
	"strings"
)

// MaxColumns limits an index's attribute columns. Further fields go to _extra.
const MaxColumns = 2000

// The columns that every segment has beside the user's attributes.
const (
	GeometryColumn  = "geometry"
	BoxColumn       = "bbox"
	ExtraColumn     = "_extra"
	KeyColumn       = "_key"
	PartitionColumn = "_partition"
	OffsetColumn    = "_offset"
	TimestampColumn = "_timestamp"
	RowColumn       = "_row"
)

// Seen sums up a field's values: enough to tell which types hold them all.
type Seen uint16

const (
	seenWideInt   Seen = 1 << (JSON + 1 + iota) // an integer that a float64 may round
	seenUnspelled                               // a value that did not arrive as text
)

func (v Value) seen() Seen {
	if v.kind == Null {
		return 0
	}
	s := Seen(1) << v.kind
	if v.kind == Int && (v.Int() > 1<<53 || v.Int() < -1<<53) {
		s |= seenWideInt
	}
	if v.kind != Text && !v.spelled {
		s |= seenUnspelled
	}
	return s
}

// fits reports whether a column of type k holds all the values without loss.
func (s Seen) fits(k Kind) bool {
	kinds := s &^ (seenWideInt | seenUnspelled)
	switch k {
	case Null:
		return s == 0
	case Float:
		return kinds&^(1<<Int|1<<Float) == 0 && s&seenWideInt == 0
	case Text:
		return s&seenUnspelled == 0
	case JSON:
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
	Type Kind `json:"type"`
	Seen Seen `json:"seen"`
}

// Fit returns v as a value of the column's type, or false if it belongs in
// _extra. Text that has to be made is appended to scratch, which may be nil.
func (c *Column) Fit(v Value, scratch *[]byte) (Value, bool) {
	switch {
	case v.kind == c.Type, v.kind == Null:
		return v, true
	case !v.seen().fits(c.Type):
		return v, false
	case c.Type == Float:
		return FloatValue(float64(v.Int())), true
	case c.Type == Text && v.data != "":
		return TextValue(v.Data()), true
	}
	if scratch == nil {
		scratch = new([]byte)
	}
	start := len(*scratch)
	if c.Type == Text {
		*scratch = v.AppendText(*scratch)
	} else {
		*scratch = v.AppendJSON(*scratch)
	}
	return Value{kind: c.Type, data: alias((*scratch)[start:])}, true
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
	taken := map[string]bool{
		GeometryColumn: true, BoxColumn: true, ExtraColumn: true, KeyColumn: true,
		PartitionColumn: true, OffsetColumn: true, TimestampColumn: true, RowColumn: true,
	}
	for i, c := range cs {
		byField[c.Field], taken[strings.ToLower(c.Name)] = i, true
	}
	for _, f := range slices.Concat(attempts...) {
		if i, ok := byField[f.Name]; ok {
			next[i].Seen |= f.Seen
		} else if len(next) < MaxColumns {
			byField[f.Name] = len(next)
			next = append(next, Column{Name: freeName(f.Name, taken), Field: f.Name, Seen: f.Seen})
		}
	}
	for i := range next {
		switch c := &next[i]; {
		case c.Type == Null:
			for !c.Seen.fits(c.Type) {
				c.Type++
			}
		case c.Type == Int && c.Seen&(1<<Float|seenWideInt) == 1<<Float:
			c.Type, widened = Float, true
		}
	}
	return next, widened
}

// freeName takes field's name, with _1, _2... if it clashes in any letter case.
func freeName(field string, taken map[string]bool) string {
	name := field
	for n := 1; name == "" || taken[strings.ToLower(name)]; n++ {
		name = field + "_" + strconv.Itoa(n)
	}
	taken[strings.ToLower(name)] = true
	return name
}
