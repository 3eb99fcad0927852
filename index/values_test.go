package index

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/schemas"
)

func TestScalarsAreTypedForGoAndPrintedAsWritten(t *testing.T) {
	cases := []struct{ stored, want string }{
		{`"a\"é"`, `text a"é`}, {`""`, "text "}, {`"2024-01-01"`, "text 2024-01-01"}, {`true`, "bool true"}, {`false`, "bool false"},
		{`-9007199254740993`, "int -9007199254740993"}, {`1.50`, "float 1.5"}, {`null`, "null "},
		{`123456789012345678901`, "json 123456789012345678901"}, {`1e999`, "json 1e999"}, {`[1]`, "json [1]"}, {`{"a":1}`, `json {"a":1}`},
	}
	var rows []schemas.Row
	for i, c := range cases {
		v := schemas.JSONValue([]byte(c.stored))
		rows = append(rows, newRow(1+i, "POINT(1 2)", schemas.Attribute{Name: "any", Value: v}, schemas.Attribute{Name: "blob", Value: v}))
	}
	f := newFixture(t, schemas.LonLat, []schemas.Row{newRow(0, "POINT(1 2)",
		schemas.Attribute{Name: "any", Value: schemas.JSONValue([]byte("[]"))}, schemas.Attribute{Name: "blob", Value: schemas.BytesValue([]byte{1})},
	)}, 1, 1)
	f.commit(rows)
	x := f.open()
	for _, q := range []Query{{}, {Nearest: &Point{}}} {
		var out strings.Builder
		if err := x.Export(t.Context(), &out, GeoJSONLines, q); err != nil {
			t.Fatal(err)
		}
		for _, row := range collect(t, x, q) {
			if row.Offset == 0 {
				continue
			}
			c := cases[row.Offset-1]
			for _, name := range []string{"any", "blob"} { // a json column, and _extra
				if v := row.Attribute(name); fmt.Sprint(v.Kind(), " ", v) != c.want {
					t.Errorf("%s in %s gave %v %v, want %s", c.stored, name, v.Kind(), v, c.want)
				}
			}
			if !strings.Contains(out.String(), fmt.Sprintf(`"any":%s,"blob":%[1]s`, c.stored)) {
				t.Errorf("the export lacks %s:\n%s", c.stored, &out)
			}
		}
	}
}
