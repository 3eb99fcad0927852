package export

import (
	"slices"
	"strconv"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// DistanceColumn holds a row's distance from the point of a nearest query.
const DistanceColumn = "_distance"

// Table says what an output holds beside the geometry.
type Table struct {
	CRS schemas.CRS
	// Columns are attribute columns and any of OriginColumns, in the order to show them.
	Columns typing.Columns
	// Distance adds DistanceColumn.
	Distance bool
	// Unlisted is set if rows may have attributes that no column is for.
	Unlisted bool
}

// OriginColumns returns the columns that say which record a row came from. No
// attribute's column has one of their Names.
func OriginColumns() (columns typing.Columns) {
	for _, c := range typing.SystemColumns {
		if origins[c.Name] != nil {
			columns = append(columns, schemas.Column{Name: c.Name, Field: c.Name, Type: c.Type})
		}
	}
	return columns
}

// IsOrigin reports whether c is one of OriginColumns.
func IsOrigin(c schemas.Column) bool { return origins[c.Name] != nil }

var origins = map[string]func(*schemas.Origin) schemas.Value{
	typing.KeyColumn: func(o *schemas.Origin) schemas.Value {
		if o.Key == nil {
			return schemas.Value{}
		}
		return schemas.BytesValue(o.Key)
	},
	typing.PartitionColumn: func(o *schemas.Origin) schemas.Value { return schemas.IntValue(int64(o.Partition)) },
	typing.OffsetColumn:    func(o *schemas.Origin) schemas.Value { return schemas.IntValue(int64(o.Offset)) },
	typing.TimestampColumn: func(o *schemas.Origin) schemas.Value { return schemas.TimeValue(time.UnixMilli(o.Timestamp)) },
	typing.RowColumn:       func(o *schemas.Origin) schemas.Value { return schemas.IntValue(int64(o.Row)) },
}

// names returns what to call each column, and then the distance if it is shown.
// An attribute keeps its name unless the output needs that for itself.
func (t Table) names(reserved ...string) []string {
	var names []string
	for _, c := range t.Columns {
		names = append(names, c.Field)
		if IsOrigin(c) {
			reserved = append(reserved, c.Name)
		}
	}
	if t.Distance {
		names, reserved = append(names, DistanceColumn), append(reserved, DistanceColumn)
	}
	for i, c := range t.Columns {
		if !IsOrigin(c) && slices.Contains(reserved, c.Field) {
			names[i], _ = typing.Rename(c.Field, 0, func(name string) bool { return slices.Contains(names, name) })
		}
	}
	return names
}

// aligner lays a row's values out as Table.names does their names.
type aligner struct {
	Table
	byField map[string]int
	origins []func(*schemas.Origin) schemas.Value // for each column; nil for an attribute
	values  []schemas.Value
	// unlisted are the last row's attributes that no column is for.
	unlisted []schemas.Attribute
}

func newAligner(t Table) *aligner {
	a := &aligner{Table: t, byField: map[string]int{}, values: make([]schemas.Value, len(t.Columns), len(t.Columns)+1)}
	for i, c := range t.Columns {
		a.origins = append(a.origins, origins[c.Name])
		if !IsOrigin(c) {
			a.byField[c.Field] = i
		}
	}
	return a
}

// align returns values that are valid until the next call.
func (a *aligner) align(row *schemas.Row, distance float64) []schemas.Value {
	clear(a.values)
	a.unlisted = a.unlisted[:0]
	next := 0
	for _, attribute := range row.Attributes {
		// Most rows name their attributes in the columns' order.
		at, ok := next, next < len(a.Columns) && a.Columns[next].Field == attribute.Name && a.origins[next] == nil
		if !ok {
			at, ok = a.byField[attribute.Name]
		}
		if ok {
			a.values[at], next = attribute.Value, at+1
		} else if a.Unlisted {
			a.unlisted = append(a.unlisted, attribute)
		}
	}
	for i, origin := range a.origins {
		if origin != nil {
			a.values[i] = origin(&row.Origin)
		}
	}
	if a.Distance {
		return append(a.values, schemas.FloatValue(distance))
	}
	return a.values
}

// alignText is align for a text format. Most keys are text, so a key is shown
// as text, with the escapes of a Go string where it is not.
func (a *aligner) alignText(row *schemas.Row, distance float64) []schemas.Value {
	values := a.align(row, distance)
	for i, origin := range a.origins {
		if origin != nil && values[i].Kind() == schemas.Bytes {
			quoted := strconv.AppendQuote(nil, string(row.Key))
			values[i] = schemas.TextValue(quoted[1 : len(quoted)-1])
		}
	}
	return values
}
