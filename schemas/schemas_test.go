package schemas

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func fieldsOf(name string, values ...Value) []Field {
	var e RowEncoder
	for _, v := range values {
		e.Append(nil, &Shape{Attributes: []Attribute{{name, v}}}, &Origin{})
	}
	return e.Fields()
}

func cells(texts ...string) (values []Value) {
	for _, text := range texts {
		values = append(values, Infer([]byte(text)))
	}
	return values
}

func TestANewColumnFitsAllItsValues(t *testing.T) {
	for want, values := range map[string][]Value{
		"null ||":                            cells("", "", ""),
		"bool true||false":                   cells("TRUE", "", "false"),
		"int 9007199254740993|-4":            cells("9007199254740993", "-4"),
		"float 1|1.5":                        cells("1", "1.50"),
		"text 1|1.50|TRUE|n/a":               cells("1", "1.50", "TRUE", "n/a"),
		"text 00501|12345":                   cells("00501", "12345"),
		"text 9007199254740993|0.5":          cells("9007199254740993", "0.5"),
		"time 2026-01-31T10:00:00Z":          cells("2026-01-31T12:00:00+02:00"),
		"text 2026-01-31|2026-01-31T12:00Z":  cells("2026-01-31", "2026-01-31T12:00Z"),
		`json 5|"5"`:                         {IntValue(5), StringValue("5")},
		`json 9007199254740993|0.5|{"a":[]}`: {IntValue(1<<53 + 1), FloatValue(0.5), JSONValue([]byte(`{"a":[]}`))},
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
		plans   []Value
		want    Kind
		widened bool
	}{
		{[]Value{{}, IntValue(1)}, Int, false},
		{[]Value{IntValue(1), FloatValue(12.5)}, Float, true},
		{[]Value{IntValue(1), StringValue("n/a"), FloatValue(12.5)}, Float, true},
		{[]Value{IntValue(1<<53 + 1), FloatValue(12.5)}, Int, false},
		{[]Value{BoolValue(true), IntValue(1)}, Bool, false},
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

func TestRowsSurviveTheWire(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := append(cells("-7", "1.50", "True", "2026-01-31", "2026-01-31 12:00:00Z", "text"),
		IntValue(-1<<63), FloatValue(0.1), TimeValue(time.Unix(-5, 0)), DateValue(-9), StringValue(""), BytesValue([]byte{0}), JSONValue([]byte("[]")))
	var encoder RowEncoder
	var decoder RowDecoder
	for range 2000 {
		want := Row{Partition: random.Int32(), Offset: Offset(random.Int64()), Timestamp: -random.Int64N(9), Row: random.Int32()}
		want.Key, want.Geometry = [][]byte{nil, {}, {1}}[random.IntN(3)], [][]byte{nil, {1, 2}}[random.IntN(2)]
		for _, i := range random.Perm(len(values))[:random.IntN(len(values))] {
			want.Attributes = append(want.Attributes, Attribute{fmt.Sprint("field", i), values[random.IntN(len(values))]})
		}
		wire := encoder.Append(nil, &want.Shape, &want.Origin)
		var got Row
		err := decoder.Decode(wire, FieldNames(encoder.Fields()), &got)
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) || (got.Key == nil) != (want.Key == nil) ||
			!bytes.Equal(encoder.Append(nil, &got.Shape, &got.Origin), wire) {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
		if decoder.Decode(wire[:len(wire)-1], FieldNames(encoder.Fields()), &got) == nil {
			t.Fatalf("%v was read without its last byte", want)
		}
	}
}

func TestParsePosition(t *testing.T) {
	for text, want := range map[string]string{
		"earliest": "earliest", "Latest": "latest", "2026-01-31T12:00:00+02:00": "2026-01-31T12:00:00+02:00", "1:75, 0:120": "0:120,1:75",
		"2026-01-31T12:00:00": "", "120": "", "0:-1": "", "0:1,0:2": "", "": "",
	} {
		if p, err := ParsePosition(text); p.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q: %v, %v", text, p, err)
		}
	}
}
