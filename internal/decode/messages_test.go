package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// transcript writes down each shape as "WKT [CRS] name:kind=JSON...", and each
// reject as "reject PLACE `DATA`: REASON".
type transcript []string

func (l *transcript) Shape(shape *schemas.Shape) (err error) {
	line := []byte("null")
	if shape.Geometry != nil {
		line, err = geometry.ToWKT(nil, shape.Geometry)
		if err != nil {
			return err
		}
	}
	if shape.CRS != schemas.Undeclared {
		line = fmt.Appendf(line, " [%s]", shape.CRS)
	}
	for _, a := range shape.Attributes {
		line = a.Value.AppendJSON(fmt.Appendf(line, " %s:%s=", a.Name, a.Value.Kind()))
	}
	*l = append(*l, string(line))
	return nil
}

func (l *transcript) Reject(r schemas.Reject) error {
	*l = append(*l, fmt.Sprintf("reject %s `%s`: %s", r.Place, r.Data, r.Reason))
	return nil
}

func transcribe(t *testing.T, format schemas.Format, registry string, records ...*schemas.Record) []string {
	t.Helper()
	decoder, err := decode.New(format, decode.Options{Registry: registry})
	if err != nil {
		t.Fatal(err)
	}
	var got transcript
	for _, record := range records {
		if err := decoder.Decode(t.Context(), record, &got); err != nil {
			t.Fatal(err)
		}
	}
	return got
}

// expectLines compares transcripts. A wanted line may have one "…" for any text.
func expectLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if head, tail, ok := strings.Cut(want[i], "…"); ok && strings.HasPrefix(got[i], head) && strings.Contains(got[i][len(head):], tail) {
			got[i] = want[i]
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func messageOf(value string) *schemas.Record { return &schemas.Record{Value: []byte(value)} }

func linesAt(place, value string) *schemas.Record {
	return &schemas.Record{Value: []byte(value), Headers: []schemas.Header{{Key: decode.PlaceHeader, Value: []byte(place)}}}
}

// example is a message and its transcript.
type example struct{ value, want string }

func expectExamples(t *testing.T, format schemas.Format, examples []example) {
	t.Helper()
	var records []*schemas.Record
	var alone []string
	for _, e := range examples {
		got := transcribe(t, format, "", messageOf(e.value))
		records, alone = append(records, messageOf(e.value)), append(alone, got...)
		expectLines(t, got, strings.Split(e.want, "\n")...)
	}
	// Nothing may carry over from one message to the next.
	expectLines(t, transcribe(t, format, "", records...), alone...)
}

const pointJSON = `{"type":"Point","coordinates":[1,2]}`

func featureWith(properties string) string {
	return `{"type":"Feature","geometry":` + pointJSON + `,"properties":{` + properties + `}}`
}

func TestGeoJSONForms(t *testing.T) {
	const albers = `"crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::5070"}}`
	expectExamples(t, schemas.Format{}, []example{
		{featureWith(`"a":1`), "POINT (1 2) a:int=1"},
		{"\uFEFF" + pointJSON, "POINT (1 2)"},
		{`{"type":"Feature","id":7,"properties":{"id":7},"geometry":null}`, "null id:int=7"},
		{`{"coordinates":[1,2,3],"id":7,"type":"Point","bbox":[1,2,1,2]}`, "POINT Z (1 2 3) id:int=7"},
		{`{"properties":{"a":1},"geometry":{"coordinates":[1,2],"type":"Point"},"type":"Feature"}`, "POINT (1 2) a:int=1"},
		{`{"type":"Feature","geometry":null,"properties":null}`, "null"},
		{`{"type":"Feature","id":"f","title":{"x": 1},"properties":{"id":2},"geometry":{"type":"Point","coordinates":[],"n":1}}`,
			`POINT EMPTY id:int=2 id_1:text="f" title:json={"x":1} geometry.n:int=1`},
		{featureWith(`"a":1,"a":2,"a_1":3,"A":4,"":5`), "POINT (1 2) a:int=1 a_1:int=2 a_1_1:int=3 A:int=4 :int=5"},
		{`{"features":[` + featureWith("") + `,` + pointJSON + `],"type":"FeatureCollection",` + albers + `}` + pointJSON,
			"POINT (1 2) [EPSG:5070]\nPOINT (1 2) [EPSG:5070]\nPOINT (1 2)"},
		{`{"type":"Point","coordinates":[1,2],"crs":{"type":"name","properties":{"name":"EPSG:4326"}}}`, "POINT (1 2) [OGC:CRS84]"},
		{`{"type":"Feature","geometry":{"type":"Point","coordinates":[1,2],` + albers + `},"crs":null}`, "POINT (1 2) [EPSG:5070]"},
		{"[" + pointJSON + ",null," + pointJSON + "]", "POINT (1 2)\nreject  `null`: …not a JSON object\nPOINT (1 2)"},
		{`{"type":"FeatureCollection","features":[` + featureWith(`"a":None`) + "," + featureWith("") + `]}`,
			"reject  `" + featureWith(`"a":None`) + "`: …None\nPOINT (1 2)"},
		{`{"type":"FeatureCollection",` + albers + ",\"features\":[\n" + pointJSON + ",\n" + pointJSON, "reject  `{\"type\":\"FeatureC…not closed"},
		{`{"type":"Point","coordinates":[1,2],"crs":{"type":"link"}}`, `reject …"crs" member`},
		{`{"lon":1,"lat":2}`, "reject …--format json"},
		{"POINT (1 2)", "reject  `POINT (1 2)`…--format"},
		{"", "reject …empty"},
	})
}

func TestValuesSurviveGeoJSON(t *testing.T) {
	var examples []example
	for _, e := range []example{
		{`"00501"`, `text="00501"`},
		{`"12"`, `text="12"`},
		{`9007199254740993`, `int=9007199254740993`},
		{`18446744073709551616`, `json=18446744073709551616`},
		{`0.1234567890123456789012`, `json=0.1234567890123456789012`},
		{`1e999`, `json=1e999`},
		{`12.5`, `float=12.5`},
		{`null`, `null=null`},
		{`""`, `text=""`},
		{`"\u00e9\ud83d\ude00\n"`, `text="é😀\n"`},
		{"{ \"b\" : [1.0, 1e400,\r\n\"x y\"], \"a\":{}}", `json={"b":[1.0,1e400,"x y"],"a":{}}`},
		{`"2024-03-01T12:00:00+05:30"`, `time="2024-03-01T12:00:00+05:30"`},
		{`"2024-03-01T12:00:00"`, `text="2024-03-01T12:00:00"`},
		{`"2024-03-01"`, `date="2024-03-01"`},
	} {
		examples = append(examples, example{featureWith(`"v":` + e.value), "POINT (1 2) v:" + e.want})
	}
	expectExamples(t, schemas.Format{}, append(examples, example{featureWith("\"v\":\"caf\xe9\""), "reject …not UTF-8"}))
}

func TestBadFeatureCostsNoOther(t *testing.T) {
	good := featureWith(`"a":"}"`)
	for _, bad := range []string{
		`{"type":"Feature","geometry":{"type":"Point","coordinates":[1]}}`,
		featureWith(`"a":None`), featureWith("\"a\":\"\xff\""), featureWith(`"a":"6" pipe"`), featureWith(`"a":"\`),
		"not JSON", "42", `{"a":` + strings.Repeat("[", 1000),
	} {
		for _, separator := range []string{"\n", "\r\n", "\n\x1e"} {
			got := transcribe(t, schemas.Format{}, "", linesAt("c:/f.geojson:10", strings.Join([]string{good, bad, good, bad, good}, separator)))
			const shape = `POINT (1 2) a:text="}"`
			expectLines(t, got, shape, "reject c:/f.geojson:11 `"+bad+"`: …", shape, "reject c:/f.geojson:13 `"+bad+"`: …", shape)
		}
	}
	for cut := 1; cut < len(good); cut++ {
		got := transcribe(t, schemas.Format{}, "", linesAt("f:1", good[:cut]+"\n"+pointJSON+"\n"+pointJSON+"\n"))
		expectLines(t, got, "reject f:1 `"+good[:cut]+"`: …", "POINT (1 2)", "POINT (1 2)")
	}
	pretty := "{\n  \"type\": \"Point\",\n  \"coordinates\": [1, oops]\n}"
	got := transcribe(t, schemas.Format{}, "", linesAt("f:1", pretty+",\n  "+pretty+", "+pointJSON))
	expectLines(t, got, "reject f:1 `"+pretty+"`: …oops", "reject f:5 `"+pretty+"`: …oops", "POINT (1 2)")
}

func TestPlainJSONUnaided(t *testing.T) {
	const ewkb = "AQEAACDOEwAAAAAAAAAA8D8AAAAAAAAAQA=="
	expectExamples(t, schemas.Format{Name: "json"}, []example{
		{`{"id":1,"Latitude":"2.5","LON":" -1 ","z":9}`, "POINT (-1 2.5) id:int=1 z:int=9"},
		{`{"x":1,"y":2,"z":3}{"x":1,"y":2,"z":null}`, "POINT Z (1 2 3)\nPOINT (1 2)"},
		{`{"x":5,"y":6,"lat":2,"lng":1}`, "POINT (1 2) x:int=5 y:int=6"},
		{`{"lon":null,"lat":"","a":1}`, "null a:int=1"},
		{`{"geom":"SRID=5070;POINT(1 2)","lon":3,"lat":4}`, "POINT (1 2) [EPSG:5070] lon:int=3 lat:int=4"},
		{`{"geometry":` + pointJSON + `,"type":"bus"}`, `POINT (1 2) type:text="bus"`},
		{`{"geojson":"{\"type\":\"Point\",\"coordinates\":[1,2]}"}`, "POINT (1 2)"},
		{`{"area":{"wkb":"` + ewkb + `","srid":5070}}`, "POINT (1 2) [EPSG:5070]"},
		{`{"shape":"disk","lon":1,"lat":2}`, `POINT (1 2) shape:text="disk"`},
		{`{"geography":"Ohio","lon":1,"lat":2}`, `POINT (1 2) geography:text="Ohio"`},
		{`{"vehicle":{"position":{"lat":2, "lon":1}}}`, `POINT (1 2) vehicle:json={"position":{"lat":2,"lon":1}}`},
		{`{"shape":"disk","spin":{"x":5,"y":6},"look":{"shape":1},"pos":{"x":1,"y":2}}`, `POINT (1 2) shape:text="disk" spin:json=…pos:json`},
		{`{"spin":{"x":5,"y":6}}`, "reject …--geometry"},
		{`{"shape":"POINT (1)"}`, `reject …field "shape"`},
		{`{"location":null,"id":1}`, "null location:null=null id:int=1"},
		{featureWith(`"a":1`), "POINT (1 2) a:int=1"},
		{`{"from":{"lat":2,"lon":1},"to":{"lat":4,"lon":3}}`, "reject …both from and to hold a geometry"},
		{`{"geom":{"wkb":"` + ewkb + `","srid":4326}}`, "reject …declares both"},
		{`{"lon":1,"lat":null}`, `reject …field "lat": null is not a finite number`},
		{`{"lon":"NaN","lat":1}`, `reject …field "lon"`},
		{`{"geometry":"POINT(1)","lon":1,"lat":2}`, `reject …field "geometry"`},
		{`{"id":1}`, "reject …--geometry"},
	})
}

func TestPlainJSONAtPaths(t *testing.T) {
	const report = `{"PositionReport":{"Latitude":2,"Longitude":"1"}}`
	expectExamples(t, schemas.Format{Name: "json", X: "Message.PositionReport.Longitude", Y: "Message.PositionReport.Latitude"}, []example{
		{`{"Message":` + report + `,"lon":5,"lat":6}`, "POINT (1 2) Message:json=" + report + " lon:int=5 lat:int=6"},
		{`{"Message.PositionReport.Longitude":1,"Message.PositionReport.Latitude":2}`, "POINT (1 2)"},
		{`{"Message":null}`, "null"},
		{`{"Message":{"ShipStaticData":{}}}`, "reject …no field Message.PositionReport.Longitude"},
	})
	expectExamples(t, schemas.Format{Name: "json", X: "at.1", Y: "at.0", Z: "alt", CRS: "EPSG:4979"}, []example{
		{`{"at":[2,1],"alt":3}`, "POINT Z (1 2 3) [EPSG:4979] at:json=[2,1]"},
		{`{"at":[2,1]}`, "POINT (1 2) [EPSG:4979] at:json=[2,1]"},
	})
	expectExamples(t, schemas.Format{Name: "json", Geometry: "at", CRS: "EPSG:3857"}, []example{
		{`{"at":[1,2]}`, "POINT (1 2) [EPSG:3857]"},
		{`{"at":{"lon":1,"lat":2}}`, "POINT (1 2) [EPSG:3857]"},
		{`{"at":{"lon":1,"lat":2,"hdop":3}}`, `POINT (1 2) [EPSG:3857] at:json={"lon":1,"lat":2,"hdop":3}`},
		{`{"at":"SRID=5070;POINT(1 2)"}`, "POINT (1 2) [EPSG:5070]"},
		{`{"at":{"name":"home"}}`, `reject …field "at": this is not GeoJSON`},
	})
	for _, format := range []schemas.Format{{Name: "json", X: "a"}, {Name: "avro", Geometry: "g", X: "a", Y: "b"}, {Name: "xml"}} {
		if _, err := decode.New(format, decode.Options{}); err == nil {
			t.Errorf("%+v was accepted", format)
		}
	}
}

func TestWKTAndWKB(t *testing.T) {
	const bigEndian = "00000000013FF00000000000004000000000000000"
	expectExamples(t, schemas.Format{Name: "wkt"}, []example{
		{"srid=4326;point(1 2)\n", "POINT (1 2) [OGC:CRS84]"},
		{"LINESTRING (1 2,\n  3 4)", "LINESTRING (1 2, 3 4)"},
		{"POINT (1 2)\n" + bigEndian, "POINT (1 2)\nPOINT (1 2)"},
		{"", "reject …the WKT ends"},
	})
	expectExamples(t, schemas.Format{Name: "wkb"}, []example{
		{string(geometry.AppendPoint(nil, 1, 2)), "POINT (1 2)"},
		{`\x` + bigEndian, "POINT (1 2)"},
		{"\x01\x02\x00\x00\x00\xff\xff\xff\xff\n", "reject …ends early"},
	})
	got := transcribe(t, schemas.Format{Name: "wkt"}, "", linesAt("f:3", "POINT (1\r\n\r\nPOINT (1 2)\r\nx"))
	expectLines(t, got, "reject f:3 `POINT (1`: …", "POINT (1 2)", "reject f:6 `x`: …")
}

func TestFormatHeaderOverridesTheIndexFormat(t *testing.T) {
	with := func(header, value string) *schemas.Record {
		return &schemas.Record{Value: []byte(value), Headers: []schemas.Header{{Key: decode.FormatHeader, Value: []byte(header)}}}
	}
	const wkt = `{"name":"wkt","crs":"EPSG:5070"}`
	got := transcribe(t, schemas.Format{}, "", with(wkt, "POINT (1 2)"), with(`{"name":"x"}`, "?"), with(wkt, "POINT (1 2)"), messageOf(pointJSON))
	expectLines(t, got, "POINT (1 2) [EPSG:5070]", "reject …unknown format", "POINT (1 2) [EPSG:5070]", "POINT (1 2)")
}

func TestMessageLimits(t *testing.T) {
	wide := strings.Repeat(`"a":1,`, field.Max) + `"b":1`
	deep := strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6)
	for _, name := range []string{"geojson", "json", "debezium"} {
		got := transcribe(t, schemas.Format{Name: name}, "", messageOf("{"+wide+"}"), messageOf(featureWith(`"a":`+deep)))
		expectLines(t, got, "reject …more than 100000 fields", "reject …nests more than 200 deep")
	}
	decoder, err := decode.New(schemas.Format{}, decode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	err = decoder.Decode(t.Context(), &schemas.Record{Value: make([]byte, decode.MaxRecordBytes+1)}, new(shapeCounter))
	if err == nil || !strings.Contains(err.Error(), "larger than 512 MiB") {
		t.Errorf("an oversized record gave %v", err)
	}
	// Each of these would take minutes if a line, a reject or a repeat cost a pass over the rest.
	if got := transcribe(t, schemas.Format{}, "", linesAt("f:1", strings.Repeat("{\"a\":1,\n", 1e5))); len(got) != 1e5 {
		t.Errorf("100,000 broken lines gave %d rejects", len(got))
	}
	got := transcribe(t, schemas.Format{}, "", messageOf(featureWith(wide[6:])))
	expectLines(t, got, "POINT (1 2) a:int=1 a_1:int=1 …a_99998:int=1 b:int=1")
}

type shapeCounter int

func (c *shapeCounter) Shape(*schemas.Shape) error { *c++; return nil }

func (c *shapeCounter) Reject(r schemas.Reject) error { return fmt.Errorf("rejected: %s", r.Reason) }

const octagonJSON = `{"type":"Polygon","coordinates":[[[-93.123456,44.234567],[-93.122345,44.235678],[-93.121234,44.235789],` +
	`[-93.120123,44.234891],[-93.120234,44.233912],[-93.121345,44.232123],[-93.122456,44.233234],[-93.123456,44.234567]]]}`

var typicalMessages = map[string]string{
	"geojson": `{"type":"Feature","properties":{"id":1234567,"name":"building 1234","height":12.5,"kind":"house"},"geometry":` + octagonJSON + `}`,
	"json":    `{"id":1234567,"name":"vehicle 1234","at":"2024-03-01T12:00:00Z","position":{"lon":-93.123456,"lat":44.234567}}`,
	"wkt": "SRID=5070;POLYGON ((-93.123456 44.234567, -93.122345 44.235678, -93.121234 44.235789, -93.120123 44.234891, " +
		"-93.120234 44.233912, -93.121345 44.232123, -93.122456 44.233234, -93.123456 44.234567))",
}

func decodeTypical(tb testing.TB, name string) func() {
	tb.Helper()
	decoder, err := decode.New(schemas.Format{Name: name}, decode.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	ctx, record, sink := tb.Context(), messageOf(typicalMessages[name]), new(shapeCounter)
	return func() {
		if err := decoder.Decode(ctx, record, sink); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestMessagesDecodeWithoutAllocating(t *testing.T) {
	for name := range typicalMessages {
		if n := testing.AllocsPerRun(100, decodeTypical(t, name)); n != 0 {
			t.Errorf("%s: %v allocations for each record", name, n)
		}
	}
}

func BenchmarkMessage(b *testing.B) {
	for name, value := range typicalMessages {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(value)))
			for once := decodeTypical(b, name); b.Loop(); {
				once()
			}
		})
	}
}
