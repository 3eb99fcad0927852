package decode_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/schemas"
)

const (
	nullColumns = " zip:null=null big:null=null price:null=null exact:null=null loose:null=null ratio:null=null day:null=null " +
		"local:null=null at:null=null clock:null=null doc:null=null tags:null=null prices:null=null blob:null=null uid:null=null"
	sourceColumns = ` __source_ts:time=… __source:json={"version":"3.7.1.Final"`
)

// postGISEvents is what testdata/debezium.sql did.
var postGISEvents = []string{
	`POLYGON Z ((0 0 1, 4 0 1, 4 4 1, 0 0 1)) [EPSG:5070] id:int=1 zip:text="00501" big:int=9007199254740993 price:float=-12.5 ` +
		`exact:json=9999999999999999.9999 loose:float=0.001 ratio:float="NaN" day:date="2024-03-01" local:text="2024-03-01T12:00:00.5" ` +
		`at:time="2024-03-01T10:00:00.000000Z" clock:text="08:30:00" doc:json={"a":[1,2]} tags:json=["x","y"] prices:json=[1.5,-2] ` +
		`blob:bytes="AP8=" uid:text="a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11" __op:text="r"` + sourceColumns,
	`null id:int=2` + nullColumns + ` __op:text="c"` + sourceColumns,
	`null id:int=1` + nullColumns + ` __op:text="d"` + sourceColumns,
	`POINT (1.5 2.5) id:int=1 __op:text="c"` + sourceColumns,
	`null id:int=2 place:null=null __op:text="c"` + sourceColumns,
	`POINT (-93.123456 44.5) id:int=1 __op:text="c"` + sourceColumns,
	`null id:int=1 lon:float=0 lat:float=0 __op:text="d"` + sourceColumns,
	`POINT (10 20) [OGC:CRS84] id:int=1 name:text="a" __op:text="c"` + sourceColumns,
	`LINESTRING (1 2, 3 4) [OGC:CRS84] id:int=1 name:text="a" __op:text="u"` + sourceColumns,
	`LINESTRING (1 2, 3 4) [OGC:CRS84] id:int=1 name:text="a" __op:text="d"` + sourceColumns,
	`null id:int=1 name:text="renamed" __op:text="u"` + sourceColumns,
	`null __op:text="t"` + sourceColumns,
}

func capturedEvents(t *testing.T) (records []*schemas.Record) {
	t.Helper()
	zipped, err := os.ReadFile("testdata/debezium.tsv.gz")
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		t.Fatal(err)
	}
	lines, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(lines) {
		key, value, _ := bytes.Cut(line, []byte("\t"))
		records = append(records, &schemas.Record{Key: key, Value: value})
	}
	return records
}

func TestDebeziumOnPostGIS(t *testing.T) {
	format, records := schemas.Format{Name: "debezium", PlanarEdges: true}, capturedEvents(t)
	expectLines(t, transcribe(t, format, "", records...), postGISEvents...)

	for _, record := range records {
		var wrapper struct {
			Payload jsontext.Value `json:"payload"`
		}
		if err := json.Unmarshal(record.Value, &wrapper); err != nil {
			t.Fatal(err)
		}
		record.Value = wrapper.Payload
	}
	// Without the wrapper nothing gives a decimal's scale, so it stays as it came.
	want := append([]string{`POLYGON Z ((0 0 1, 4 0 1, 4 4 1, 0 0 1)) [EPSG:5070] id:int=1 …price:text="+x4="`}, postGISEvents[1:]...)
	want[5], want[6] = `reject …field "lon": "+nMMgA==" is not a finite number`, `reject …field "lon"`
	expectLines(t, transcribe(t, format, "", records...), want...)
}

func TestDebeziumOtherEvents(t *testing.T) {
	format := schemas.Format{Name: "debezium"}
	expectExamples(t, format, []example{
		{`{"op":"c","after":{"at":{"x":1,"y":2,"wkb":null,"srid":null}}}`, `POINT (1 2) __op:text="c" __source:null=null`},
		{`{"schema":null,"payload":{"op":"c","after":{"geom":{"x":1,"y":2}}}}`, `POINT (1 2) __op:text="c" __source:null=null`},
		{`{"id":1,"op":"c","geom":"POINT (1 2)","__deleted":"false"}`, `POINT (1 2) id:int=1 op:text="c" __deleted:text="false"`},
		{`{"op":"c","after":{"id":1}}`, "reject …--geometry"},
		{`{"op":"c","after":"{}"}`, "reject …not a row"},
		{`{"schema":{"type":1},"payload":{}}`, "reject …not Kafka Connect's"},
	})
	deleted := &schemas.Record{Key: capturedEvents(t)[0].Key, Value: []byte(`{"op":"d","before":null,"after":null}`)}
	expectLines(t, transcribe(t, format, "", deleted), `null id:int=1 __op:text="d" __source:null=null`)
}

// onTheGlobe is postGISEvents without --planar-edges.
func onTheGlobe() []string {
	want := slices.Clone(postGISEvents)
	want[8], want[9] = "reject …--planar-edges", "reject …--planar-edges"
	return want
}

func TestGeographyLinesAreRejects(t *testing.T) {
	records := capturedEvents(t)
	expectLines(t, transcribe(t, schemas.Format{Name: "debezium"}, "", records...), onTheGlobe()...)
	expectLines(t, transcribe(t, schemas.Format{Name: "debezium", Geometry: "area.wkb"}, "", records[7:9]...),
		"POINT (10 20) …", "reject …--planar-edges")
}

func TestHintForDebezium(t *testing.T) {
	const update = `{"before":{"lon":1,"lat":2},"after":{"lon":3,"lat":4},"op":"u"}`
	for _, name := range []string{"geojson", "json"} {
		got := transcribe(t, schemas.Format{Name: name}, "", messageOf(update), messageOf(`{"schema":{},"payload":`+update+`}`))
		expectLines(t, got, "reject …use --format debezium", "reject …use --format debezium")
	}
}

func TestGeometryStructInAString(t *testing.T) {
	const point = `"{\"wkb\": \"AQEAAAAAAAAAAAD4PwAAAAAAAARA\", \"srid\": 5070}"`
	expectExamples(t, schemas.Format{Name: "json"}, []example{
		{`{"id":1,"geom":` + point + `}`, "POINT (1.5 2.5) [EPSG:5070] id:int=1"},
		{`{"site":` + point + `}`, "POINT (1.5 2.5) [EPSG:5070]"},
		{`{"geom":"{\"x\":1,\"y\":2,\"wkb\":null,\"srid\":null}"}`, "POINT (1 2)"},
		{`{"geom":"{\"wkb\":\"AQ==\"}"}`, `reject …field "wkb": the WKB ends early`},
		{`{"lon":1,"lat":2,"note":"{\"wkb\""}`, `POINT (1 2) note:text="{\"wkb\""`},
	})
}

func TestConnectTypesInJSON(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal"`
	event := func(schema, value string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"v",` + schema + `}]},"payload":{"x":1,"y":2,"v":` + value + `}}`
	}
	expectExamples(t, schemas.Format{Name: "debezium"}, []example{
		{event(decimal+`,"parameters":{"scale":"-2"}`, `"ew=="`), "POINT (1 2) v:float=12300"},
		{event(decimal, `"ew=="`), `POINT (1 2) v:bytes="ew=="`},
		{event(`"type":"map","keys":{"type":"int32","name":"io.debezium.time.Date"},"values":{`+decimal+`,"parameters":{"scale":"1"}}`, `[[1,"ew=="]]`),
			`POINT (1 2) v:json=[["1970-01-02",12.3]]`},
		{event(`"type":"int64","name":"io.debezium.time.Timestamp"`, "-62135596800001"), "POINT (1 2) v:int=-62135596800001"},
	})
}
