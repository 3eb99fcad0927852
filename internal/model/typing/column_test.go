package typing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/schemas"
)

func fieldsOf(name string, values ...schemas.Value) []Field {
	field := Field{Name: name}
	for _, v := range values {
		field.Seen |= SeenOf(v)
	}
	return []Field{field}
}

func cells(texts ...string) (values []schemas.Value) {
	for _, text := range texts {
		values = append(values, Infer([]byte(text)))
	}
	return values
}

func TestANewColumnFitsAllItsValues(t *testing.T) {
	for want, values := range map[string][]schemas.Value{
		"null ||":                            cells("", "", ""),
		"bool true||false":                   cells("TRUE", "", "false"),
		"int 9007199254740993|-4":            cells("9007199254740993", "-4"),
		"float 1|1.5":                        cells("1", "1.50"),
		"text 1|1.50|TRUE|n/a":               cells("1", "1.50", "TRUE", "n/a"),
		"text 00501|12345":                   cells("00501", "12345"),
		"text 9007199254740993|0.5":          cells("9007199254740993", "0.5"),
		"time 2026-01-31T10:00:00Z":          cells("2026-01-31T12:00:00+02:00"),
		"text 2026-01-31|2026-01-31T12:00Z":  cells("2026-01-31", "2026-01-31T12:00Z"),
		`json 5|"5"`:                         {schemas.IntValue(5), schemas.StringValue("5")},
		`json 9007199254740993|0.5|{"a":[]}`: {schemas.IntValue(1<<53 + 1), schemas.FloatValue(0.5), schemas.JSONValue([]byte(`{"a":[]}`))},
	} {
		columns, _ := Columns{}.Evolve(fieldsOf("a", values...))
		var stored []string
		for _, v := range values {
			fitted, ok := columns[0].Fit(v, nil)
			if !ok {
				t.Errorf("%s: %v does not fit", want, v)
			}
			stored = append(stored, fitted.String())
		}
		if got := fmt.Sprint(columns[0].Type, " ", strings.Join(stored, "|")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAColumnChangesTypeOnlyWithoutLoss(t *testing.T) {
	for _, c := range []struct {
		plans   []schemas.Value
		want    schemas.Kind
		widened bool
	}{
		{[]schemas.Value{{}, schemas.IntValue(1)}, schemas.Int, false},
		{[]schemas.Value{schemas.IntValue(1), schemas.FloatValue(12.5)}, schemas.Float, true},
		{[]schemas.Value{schemas.IntValue(1), schemas.StringValue("n/a"), schemas.FloatValue(12.5)}, schemas.Float, true},
		{[]schemas.Value{schemas.IntValue(1<<53 + 1), schemas.FloatValue(12.5)}, schemas.Int, false},
		{[]schemas.Value{schemas.BoolValue(true), schemas.IntValue(1)}, schemas.Bool, false},
	} {
		var columns Columns
		var widened bool
		for _, v := range c.plans {
			columns, widened = columns.Evolve(fieldsOf("a", v))
		}
		if columns[0].Type != c.want || widened != c.widened {
			t.Errorf("%v: %v, widened %v", c.plans, columns[0].Type, widened)
		}
	}
}

func TestColumnNamesNeverClash(t *testing.T) {
	var fields []Field
	for _, name := range []string{"Name", "name", "name_1", "Geometry", "_row", ""} {
		fields = append(fields, Field{Name: name})
	}
	columns, _ := Columns{}.Evolve(fields)
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	if got, want := strings.Join(names, " "), "Name name_1 name_1_1 Geometry_1 _row_1 _1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
