package segment

import (
	"encoding/hex"
	"encoding/json/v2"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// spell returns a row's columns as testdata/readers.py spells them.
func spell(r *schemas.Row, columns typing.Columns) map[string]string {
	number := func(n int64) string { return schemas.IntValue(n).String() }
	spelled := map[string]string{
		"_partition": number(int64(r.Partition)), "_offset": number(int64(r.Offset)), "_row": number(int64(r.Row)),
		"_timestamp": number(r.Timestamp * microsPerMilli),
	}
	for name, b := range map[string][]byte{"geometry": r.Geometry, "_key": r.Key} {
		if b != nil {
			spelled[name] = hex.EncodeToString(b)
		}
	}
	for _, c := range columns {
		switch v := r.Attribute(c.Field); v.Kind() {
		case schemas.Null:
		case schemas.Bool:
			spelled[c.Name] = map[bool]string{false: "0", true: "1"}[v.Bool()]
		case schemas.Float:
			spelled[c.Name] = number(int64(math.Float64bits(v.Float())))
		case schemas.Int, schemas.Time, schemas.Date:
			spelled[c.Name] = number(v.Int())
		default:
			spelled[c.Name] = hex.EncodeToString(v.Data())
		}
	}
	return spelled
}

func TestOutsideReadersAgreeOnEveryRow(t *testing.T) {
	schema := testenv.Data(t, "geoparquet-spec/schema-1.1.0.json")
	testenv.Program(t, "ogr2ogr")
	folder, rows := t.TempDir(), mixedRows(9, 6000)
	// The first file holds points far from the rest, which would mislead a reader that
	// took its metadata for the folder's.
	for i := range 10 {
		rows[i].Geometry = point(500, 500)
	}
	for i := 10; i < 100; i++ {
		rows[i].Geometry = [][]byte{nil, emptyPolygon}[i%2]
	}
	rows[200].Attributes[0].Value = schemas.IntValue(math.MinInt64)
	_, columns := encode(rows)
	st := must(store.Open(t.Context(), filepath.Join(folder, "index")))
	for name, part := range map[string][]schemas.Row{"a": rows[:10], "b": rows[10:100], "c": rows[100:400], "d": rows[400:]} {
		batches, _ := encode(part)
		must(Write(t.Context(), st, name+".parquet", 0, columns, "EPSG:5070", batches))
		must(Write(t.Context(), st, "_lonlat/"+name, 0, columns, schemas.LonLat, batches[:1]))
		must(Write(t.Context(), st, "_planar/"+name, 0, columns, schemas.Planar, batches[:1]))
	}
	want := make([]map[string]string, len(rows))
	for i := range rows {
		want[i] = spell(&rows[i], columns)
	}
	if err := os.WriteFile(filepath.Join(folder, "want.json"), must(json.Marshal(want)), 0o600); err != nil {
		t.Fatal(err)
	}
	const agreed = "pyarrow\npolars\nduckdb\ngeopandas\ngdal\ndelta-rs\n"
	if out := testenv.Python(t, "testdata/readers.py", folder, schema); string(out) != agreed {
		t.Errorf("these readers agreed:\n%s", out)
	}
}
