package typing

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/schemas"
)

func fieldsOf(name string, values ...schemas.Value) []Field {
	field := Field{Name: name}
	for voter, v := range values {
		field.Count(v, int64(voter), nil)
	}
	return []Field{field}
}

var complete = Rules{Complete: true}

func cells(texts ...string) (values []schemas.Value) {
	for _, text := range texts {
		values = append(values, Infer([]byte(text)))
	}
	return values
}

func TestABuildsColumnFitsAllItsValues(t *testing.T) {
	for want, values := range map[string][]schemas.Value{
		"text ||":                            cells("", "", ""),
		"bool true||false":                   cells("TRUE", "", "false"),
		"int 9007199254740993|-4":            cells("9007199254740993", "-4"),
		"text 2026-01-31|0000-01-01":         cells("2026-01-31", "0000-01-01"),
		"float 1|2":                          cells("1", "2.0"),
		"float 1|1.5":                        cells("1", "1.50"),
		"text 1|1.50|TRUE|n/a":               cells("1", "1.50", "TRUE", "n/a"),
		"text 00501|12345":                   cells("00501", "12345"),
		"text 9007199254740993|0.5":          cells("9007199254740993", "0.5"),
		"time 2026-01-31T10:00:00Z":          cells("2026-01-31T12:00:00+02:00"),
		"text 2026-01-31|2026-01-31T12:00Z":  cells("2026-01-31", "2026-01-31T12:00Z"),
		`json 5|"5"`:                         {schemas.IntValue(5), schemas.StringValue("5")},
		`json 9007199254740993|0.5|{"a":[]}`: {schemas.IntValue(1<<53 + 1), schemas.FloatValue(0.5), schemas.JSONValue([]byte(`{"a":[]}`))},
	} {
		columns := Columns{}.Evolve(fieldsOf("a", values...), complete)
		var stored []string
		for _, v := range values {
			fitted, ok := Fit(v, columns[0].Type, nil)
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

func TestMostValuesDecide(t *testing.T) {
	one, text := schemas.IntValue(1), schemas.StringValue("n/a")
	for name, c := range map[string]struct {
		was        schemas.Kind
		usual, odd schemas.Value
		odds       int
		want       schemas.Kind
	}{
		"one text among numbers":          {schemas.Null, one, text, 1, schemas.Int},
		"many texts among numbers":        {schemas.Null, one, text, 200, schemas.JSON},
		"one number among texts":          {schemas.Null, text, one, 1, schemas.Text},
		"one fraction":                    {schemas.Null, one, schemas.FloatValue(1.5), 1, schemas.Int},
		"one day that Python lacks":       {schemas.Null, schemas.DateValue(0), schemas.DateValue(firstDay - 1), 1, schemas.Date},
		"a late fraction":                 {schemas.Int, one, schemas.FloatValue(1.5), 99, schemas.Int},
		"many late fractions":             {schemas.Int, one, schemas.FloatValue(1.5), 100, schemas.Float},
		"many late whole floats":          {schemas.Int, one, schemas.FloatValue(1), 1000, schemas.Int},
		"fractions among wide integers":   {schemas.Int, schemas.IntValue(1<<53 + 1), schemas.FloatValue(1.5), 100, schemas.Int},
		"many late texts":                 {schemas.Int, one, text, 1000, schemas.Int},
		"one value in a column of nulls":  {schemas.Null, schemas.Value{}, text, 1, schemas.Null},
		"many values in a column of null": {schemas.Null, schemas.Value{}, text, 100, schemas.Text},
	} {
		values := append(slices.Repeat([]schemas.Value{c.odd}, c.odds), slices.Repeat([]schemas.Value{c.usual}, 3000)...)
		columns := Columns{{Name: "a", Field: "a", Type: c.was}}.Evolve(fieldsOf("a", values...), Rules{Voters: int64(len(values)), Settled: true})
		if columns[0].Type != c.want {
			t.Errorf("%s: got %v, want %v", name, columns[0].Type, c.want)
		}
	}
}

func TestRareFieldsGetNoColumnAndCostLittle(t *testing.T) {
	census := Census{Fields: fieldsOf("usual", slices.Repeat(cells("1"), 2000)...)}
	for i := range 3000 {
		census.Fields = append(census.Fields, fieldsOf(fmt.Sprint("rare", i), cells("1")...)...)
	}
	for _, rules := range []Rules{{Voters: 2001}, {Voters: 2001, Complete: true}} {
		columns := Columns{}.Evolve(census.Fields, rules)
		if kept := len(census.Trimmed(columns).Fields); len(columns) != 1 || kept != 1+maxRareFields {
			t.Errorf("%+v: %d columns, and a census of %d fields", rules, len(columns), kept)
		}
	}
	if columns := (Columns{}).Evolve(census.Fields[:10], Rules{Voters: 2001, Complete: true}); len(columns) != 10 {
		t.Errorf("a build with a few sparse fields has %d columns", len(columns))
	}
}

func TestDeclaredTypesConvertWhatTheyCan(t *testing.T) {
	for want, c := range map[string]struct {
		v schemas.Value
		k schemas.Kind
	}{
		"text 12":    {schemas.IntValue(12), schemas.Text},
		"text 1.50":  {cells("1.50")[0], schemas.Text},
		`text ["a"]`: {schemas.JSONValue([]byte(`["a"]`)), schemas.Text},
		"int 7":      {schemas.StringValue(" 007"), schemas.Int},
		"int 3":      {schemas.StringValue("3.0"), schemas.Int},
		"float 2.5":  {schemas.FloatValue(2.5), schemas.Int},
		"float 1200": {schemas.StringValue("12E2"), schemas.Float},
		"bool true":  {schemas.IntValue(1), schemas.Bool},
		"text n/a":   {schemas.StringValue("n/a"), schemas.Float},
	} {
		v := Types{"a": c.k}.Convert(nil, []schemas.Attribute{{Name: "a", Value: c.v}})[0].Value
		if got := fmt.Sprint(v.Kind(), " ", v); got != want {
			t.Errorf("%v as %v: got %s, want %s", c.v, c.k, got, want)
		}
	}
}

// The names are the stored format, so they must not follow the constants' order.
func TestATallyIsStoredByName(t *testing.T) {
	const stored = `{"bool":2,"bytes":10,"date":8,"fraction":6,"int":3,"json":11,"null":1,"text":9,"time":7,"unspelled":12,"whole":5,"wideInt":4}`
	want := Tally{
		nullClass: 1, boolClass: 2, intClass: 3, wideIntClass: 4, wholeClass: 5, fractionClass: 6,
		timeClass: 7, dateClass: 8, textClass: 9, bytesClass: 10, jsonClass: 11, unspelled: 12,
	}
	var got Tally
	err := got.UnmarshalJSON([]byte(stored))
	text, _ := want.MarshalJSON()
	if err != nil || got != want || string(text) != stored || slices.Contains(classNames[:], "") {
		t.Errorf("read %v (%v), wrote %s, with the names %q", got, err, text, classNames)
	}
	for k := schemas.Bool; k.String() != "json"; k++ {
		if k != schemas.Text && (int(k) >= len(holds) || holds[k] == nil) {
			t.Errorf("nothing says what a %v column holds", k)
		}
	}
}

func TestColumnNamesNeverClash(t *testing.T) {
	var fields []Field
	for _, name := range []string{"Name", "name", "name_1", "Geometry", "_row", "", "__filename", "a\x00b"} {
		fields = append(fields, Field{Name: name})
	}
	columns := Columns{}.Evolve(fields, complete)
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	if got, want := strings.Join(names, " "), "Name name_1 name_1_1 Geometry_1 _row_1 _1 __filename_1 a_b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
