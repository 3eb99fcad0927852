package export

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func shape(wkt string, attributes ...schemas.Attribute) (row schemas.Row) {
	row.Attributes = attributes
	if wkt != "" {
		row.Geometry, _, _ = geometry.AppendWKT(nil, []byte(wkt))
	}
	return row
}

func attribute(name, text string) schemas.Attribute {
	return schemas.Attribute{Name: name, Value: typing.Infer([]byte(text))}
}

func tableOf(crs schemas.CRS, rows ...schemas.Row) Table {
	var e wire.RowEncoder
	for i := range rows {
		e.Append(nil, &rows[i].Shape, &rows[i].Origin)
	}
	columns := typing.Columns{}.Evolve(e.Fields(), typing.Rules{Complete: true})
	return Table{CRS: crs, Columns: columns}
}

// write gives the rows to two encoders in turn, with their places as distances.
func write(t *testing.T, format Format, table Table, rows ...schemas.Row) string {
	t.Helper()
	var out bytes.Buffer
	w, err := NewWriter(&out, format, table)
	if err != nil {
		t.Fatal(err)
	}
	encoders := []Encoder{w.NewEncoder(), w.NewEncoder()}
	for i := range rows {
		chunk, err := encoders[i%2].Append(nil, &rows[i], float64(i))
		err = errors.Join(err, w.Write(nil), w.Write(chunk))
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func expect(t *testing.T, got string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(append(want, ""), strings.Split(got, "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestEveryColumnIsShownInOrder(t *testing.T) {
	rows := []schemas.Row{
		shape("POINT Z(1 2 3)", attribute("z", "007"), attribute("id", "5"), attribute("never", "")),
		shape("", attribute("id", "6"), attribute("z", `a,"b"`)),
		shape("POLYGON EMPTY"),
	}
	features := []string{
		`{"type":"Feature","id":5,"geometry":{"type":"Point","coordinates":[1,2,3]},"properties":{"z":"007","id":5,"never":null}}`,
		`{"type":"Feature","id":6,"geometry":null,"properties":{"z":"a,\"b\"","id":6,"never":null}}`,
		`{"type":"Feature","geometry":{"type":"Polygon","coordinates":[]},"properties":{"z":null,"id":null,"never":null}}`,
	}
	table := tableOf(schemas.LonLat, rows...)
	expect(t, write(t, GeoJSONLines, table, rows...), features...)
	expect(t, write(t, GeoJSON, table, rows...), `{"type":"FeatureCollection","features":[`, features[0]+",", features[1]+",", features[2], "]}")
	expect(t, write(t, CSV, table, rows...), "WKT,z,id,never", `"POINT Z (1 2 3)",007,5,`, `"","a,""b""",6,`, `"POLYGON EMPTY",,,`)

	expect(t, write(t, GeoJSONLines, table))
	expect(t, write(t, GeoJSON, table), `{"type":"FeatureCollection","features":[`, "]}")
	expect(t, write(t, CSV, table), "WKT,z,id,never")
}

func TestOurNamesAndTheUsersDoNotClash(t *testing.T) {
	row := shape("POINT(1 2)", attribute("_key", "mine"), attribute("_distance", "far"), attribute("WKT", "w"))
	table := tableOf("EPSG:5070", row)
	table.Columns, table.Distance, table.Unlisted = append(table.Columns, OriginColumns()...), true, true
	row.Attributes = append(row.Attributes, attribute("more", "1"))
	row.Origin = schemas.Origin{Key: []byte("bus-é\xff"), Partition: 1, Offset: 2, Timestamp: 3, Row: 4}
	expect(t, write(t, CSV, table, row),
		"WKT,_key_1,_distance_1,WKT_1,_key,_partition,_offset,_timestamp,_row,_distance,_extra,_crs",
		`"POINT (1 2)",mine,far,w,bus-é\xff,1,2,1970-01-01T00:00:00.003Z,4,0,"{""more"":1}",EPSG:5070`)
	expect(t, write(t, GeoJSONLines, table, row),
		`{"type":"Feature","crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::5070"}},`+
			`"geometry":{"type":"Point","coordinates":[1,2]},"properties":{"_key_1":"mine","_distance_1":"far","WKT":"w",`+
			`"_key":"bus-é\\xff","_partition":1,"_offset":2,"_timestamp":"1970-01-01T00:00:00.003Z","_row":4,"_distance":0,"more":1}}`)
}

func TestTextIsNoFormula(t *testing.T) {
	for _, c := range []struct {
		value schemas.Value
		want  string
	}{
		{schemas.StringValue("=1+1"), `"'=1+1"`},
		{schemas.StringValue("  @SUM(A1)"), `"'  @SUM(A1)"`},
		{schemas.StringValue("+4930123"), `"'+4930123"`},
		{schemas.StringValue("-x"), `"'-x"`},
		{schemas.StringValue("\t=1"), "\"'\t=1\""},
		{schemas.StringValue("a;=1"), `"a;=1"`},
		{schemas.StringValue(""), `""`},
		{schemas.BytesValue([]byte{0xfb, 0xe0, 0}), `"'++AA"`},
		{schemas.JSONValue([]byte(`"=1"`)), `"'=1"`},
		{schemas.JSONValue([]byte(`-12345678901234567890`)), `-12345678901234567890`},
		{schemas.JSONValue([]byte(`[1,2]`)), `"[1,2]"`},
		{schemas.FloatValue(-1.5), `-1.5`},
	} {
		row := shape("", schemas.Attribute{Name: "=name", Value: c.value})
		expect(t, write(t, CSV, tableOf(schemas.LonLat, row), row), `WKT,"'=name"`, `"",`+c.want)
	}
}

func TestOutsideReadersOpenEveryFormat(t *testing.T) {
	rows := make([]schemas.Row, 9000)
	for i := range rows {
		rows[i] = shape(fmt.Sprintf("POINT(%d %d)", i*7919%1000, i),
			attribute("n", fmt.Sprint(i)), attribute("name", fmt.Sprint(`é,"`, i%3)), attribute("never", ""),
			attribute("when", time.Unix(int64(i), 0).UTC().Format(time.RFC3339)), attribute("pad", strings.Repeat("x", 1000)))
	}
	rows[1].Geometry = nil
	table, dir := tableOf("EPSG:5070", rows...), t.TempDir()
	save := func(name string, format Format, table Table, rows []schemas.Row) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(write(t, format, table, rows...)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("large.parquet", Parquet, table, rows)
	save("empty.parquet", Parquet, table, nil)
	table.Columns = table.Columns[:4]
	for _, format := range []Format{GeoJSONLines, GeoJSON, CSV} {
		save("small."+string(format), format, table, rows[:10])
	}
	save("planar.geojson", GeoJSON, tableOf(schemas.Planar), rows[:1])
	table.Columns, table.Distance = append(table.Columns, OriginColumns()...), true
	rows[1].Geometry, rows[2].Attributes[0].Value = rows[0].Geometry, schemas.JSONValue([]byte(`"two"`))
	save("nearest.parquet", Parquet, table, rows[:3000])
	// An older index stored these names as they came.
	awkward, row := Table{CRS: "EPSG:5070", Distance: true}, shape("POINT(1 2)")
	for i, name := range []string{"__filename", "__filename_1", "a\x00b", "a\x00c", "__batch_index", "_DISTANCE", ".dot", "a.b", "bbox.xmin", "[0]", " "} {
		awkward.Columns = append(awkward.Columns, schemas.Column{Name: name, Field: name, Type: schemas.Int})
		row.Attributes = append(row.Attributes, attribute(name, fmt.Sprint(i)))
	}
	save("names.parquet", Parquet, awkward, []schemas.Row{row})
	testenv.Python(t, "testdata/read.py", dir, testenv.Data(t, "geoparquet-spec/schema-1.1.0.json"))
}

func TestAFileIsWholeOrUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	for _, c := range []struct {
		text string
		err  error
		want string
	}{{"half", io.ErrUnexpectedEOF, ""}, {"old", nil, "old"}, {"half", io.ErrUnexpectedEOF, "old"}, {"new", nil, "new"}} {
		err := ToFile(path, func(w io.Writer) error {
			fmt.Fprint(w, c.text)
			return c.err
		})
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(filepath.Dir(path))
		if !errors.Is(err, c.err) || string(got) != c.want || len(files) != min(len(c.want), 1) {
			t.Errorf("%v: error %v, content %q, files %v", c, err, got, files)
		}
	}
}

func TestOnlyTheOutputsBrokenPipeIsForgiven(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := ToPipe(w, func(io.Writer) error { return syscall.EPIPE }); err == nil {
		t.Error("a broken connection to the store passed for success")
	}
	_ = r.Close()
	if err := ToPipe(w, func(w io.Writer) error { _, err := w.Write([]byte("row")); return err }); err != nil {
		t.Error(err)
	}
}
