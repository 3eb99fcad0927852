package segment

import (
	"fmt"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestPlacesFollowTheSystemColumns(t *testing.T) {
	for place, name := range [trailingColumns]string{
		extraColumn: typing.ExtraColumn, keyColumn: typing.KeyColumn, partitionColumn: typing.PartitionColumn,
		offsetColumn: typing.OffsetColumn, timestampColumn: typing.TimestampColumn, rowColumn: typing.RowColumn,
	} {
		if got := typing.SystemColumns[place].Name; got != name {
			t.Errorf("place %d holds %s, and is read as %q", place, got, name)
		}
	}
}

func TestARewriteMovesValuesOutOfExtra(t *testing.T) {
	st := newStore(t)
	for i, c := range []struct {
		stored string
		column schemas.Kind
		want   string // json for a value that is still in _extra
	}{
		{`7`, schemas.Int, "int 7"}, {`7`, schemas.Float, "float 7"}, {`2.5`, schemas.Float, "float 2.5"}, {`true`, schemas.Bool, "bool true"},
		{`"a\n"`, schemas.Text, "text a\n"}, {`"2024-02-29"`, schemas.Date, "date 2024-02-29"},
		{`"2024-02-29T12:00:00+02:00"`, schemas.Time, "time 2024-02-29T10:00:00Z"},
		{`"2024-02-29T12:00:00+02:00"`, schemas.Text, "text 2024-02-29T12:00:00+02:00"},
		{`"2024-02-29T12:00:00+02:00"`, schemas.Date, `json "2024-02-29T12:00:00+02:00"`},
		{`"2024-02-29 12:00:00+02"`, schemas.JSON, `json "2024-02-29 12:00:00+02"`},
		{`9007199254740993`, schemas.Float, "json 9007199254740993"}, {`1.50`, schemas.Bool, "json 1.50"}, {`1.50`, schemas.JSON, "json 1.50"},
		{`"n/a"`, schemas.Bool, `json "n/a"`}, {`null`, schemas.Int, "json null"}, {`[1]`, schemas.Int, "json [1]"},
	} {
		write := func(name string, columns typing.Columns, row *schemas.Row) *Reader {
			batches, _ := encode([]schemas.Row{*row})
			r := must(Open(t.Context(), st, must(Write(t.Context(), st, fmt.Sprint(name, i), 1, columns, schemas.LonLat, batches))))
			t.Cleanup(func() { _ = r.Close() })
			return r
		}
		row := schemas.Row{Geometry: point(1, 2), Attributes: []schemas.Attribute{{Name: "v", Value: schemas.JSONValue([]byte(c.stored))}}}
		var rewritten *Reader
		must(0, write("first", nil, &row).Scan(t.Context(), func(row *schemas.Row) error {
			rewritten = write("second", typing.Columns{{Name: "v", Field: "v", Type: c.column}}, row)
			return nil
		}))
		cursor := rewritten.Cursor(nil)
		must(0, cursor.Seek(t.Context(), 0, 0))
		must(0, cursor.Row(0, &row))
		if v := row.Attribute("v"); fmt.Sprint(v.Kind(), " ", v) != c.want {
			t.Errorf("%s beside a column of %v became %v %v, want %s", c.stored, c.column, v.Kind(), v, c.want)
		}
		cursor.Close()
	}
}
