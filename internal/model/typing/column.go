// Package typing decides which kind a piece of text is and, from a census of the
// shapes, which columns and which CRS an index has. It knows nothing of where
// shapes come from, or of how they are stored.
package typing

import (
	"maps"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// MaxColumns limits an index's attribute columns. Further fields go to _extra.
const MaxColumns = 2000

// A few odd records must not decide for all the others. Something counts as
// common once one voter of commonShare has it, or commonCount do.
const commonShare, commonCount = 20, 100

// Common reports whether n is more than the odd few among total.
func Common(n, total int64) bool { return n > 0 && (n >= commonCount || n*commonShare >= total) }

// Columns are an index's attribute columns, in the order first seen. One whose
// type is Null is left out of segments, so that it can take any type without a rewrite.
type Columns []schemas.Column

// Rules say how a census becomes columns.
type Rules struct {
	// Voters is how many the index has, counted or not.
	Voters int64
	// Declared fields have a column of that type, whatever their values.
	Declared Types
	// Complete says that no more rows will come, as in a build. Each type then holds
	// all of its field's values, and rare fields get columns too unless they are many.
	Complete bool
	// Settled says that a type, once chosen, cannot be chosen again.
	Settled bool
}

// Evolve returns cs with a column for each field of the census that has become common,
// and a type for each column that has values. Int becomes Float once fractions are
// common. No other type changes, unless it is declared.
func (cs Columns) Evolve(fields []Field, rules Rules) Columns {
	tallies := make(map[string]Tally, len(fields))
	for _, f := range fields {
		tallies[f.Name] = f.Values
	}
	next := cs.extend(fields, rules)
	for i := range next {
		next[i].Type = rules.typeOf(next[i], tallies[next[i].Field])
	}
	return next
}

func (cs Columns) extend(fields []Field, rules Rules) Columns {
	next, names, has := slices.Clone(cs), newNamer(cs), cs.types()
	add := func(field string) {
		if _, ok := has[field]; !ok && len(next) < MaxColumns {
			has[field] = schemas.Null
			next = append(next, schemas.Column{Name: names.name(field), Field: field})
		}
	}
	var rare int
	for _, f := range fields {
		if !Common(f.Values.mentions(), rules.Voters) {
			rare++
		}
	}
	for _, f := range fields {
		_, declared := rules.Declared[f.Name]
		if declared || Common(f.Values.mentions(), rules.Voters) || rules.Complete && rare <= maxRareFields {
			add(f.Name)
		}
	}
	for _, field := range slices.Sorted(maps.Keys(rules.Declared)) {
		add(field)
	}
	return next
}

func (r Rules) typeOf(c schemas.Column, t Tally) schemas.Kind {
	values := t.values()
	if declared, ok := r.Declared[c.Field]; ok {
		return declared
	}
	switch {
	case c.Type == schemas.Int && Common(t[fractionClass], r.Voters) && t[fractionClass] > t[wideIntClass]:
		return schemas.Float
	case c.Type != schemas.Null:
		return c.Type
	case r.Complete && values == 0:
		return schemas.Text // so that readers of the folder see the column
	case r.Complete:
		return t.narrowest(func(misses int64) bool { return misses == 0 })
	case r.Settled && !Common(values, r.Voters):
		return schemas.Null
	}
	return t.narrowest(func(misses int64) bool { return misses*commonShare < values })
}

func (cs Columns) types() Types {
	types := make(Types, len(cs))
	for _, c := range cs {
		types[c.Field] = c.Type
	}
	return types
}

// Changes compares cs with the columns that it evolved from. Stored rows must be
// rewritten if one is retyped, and are better rewritten if one has been added.
func (cs Columns) Changes(before Columns) (retyped, added bool) {
	was := before.types()
	for _, c := range cs {
		retyped = retyped || was[c.Field] != c.Type && was[c.Field] != schemas.Null
		added = added || was[c.Field] != c.Type && was[c.Field] == schemas.Null
	}
	return retyped, added
}

// Same reports whether cs and other have the same fields with the same types, in any order.
func (cs Columns) Same(other Columns) bool { return maps.Equal(cs.types(), other.types()) }
