package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// expectRows compares each row's WKT and the named attributes, in the order of their offsets.
func (w *world) expectRows(attributes string, want ...string) {
	w.Helper()
	var got []string
	rows := w.rows()
	for offset := range w.head().State.Sources[0].End {
		if row := rows[place{0, offset}]; row != nil {
			line := []byte("null")
			if row.Geometry != nil {
				var err error
				line, err = geometry.ToWKT(nil, row.Geometry)
				w.must(err)
			}
			for name := range strings.FieldsSeq(attributes) {
				line = row.Attribute(name).AppendJSON(append(line, ' '))
			}
			got = append(got, string(line))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("rows (-want +got):\n%s", diff)
	}
	w.verify()
}

// indexAs indexes records, and then one that is in no format and must be the only reject.
func (w *world) indexAs(format schemas.Format, registry string, records []*kgo.Record) {
	w.Helper()
	const garbage = "\x00\x00\x00\x01\x00garbage"
	w.produce(append(records, kgo.StringRecord(garbage))...)
	options := w.options()
	options.Format, options.Registry = format, registry
	w.mustCatchUp(options)
	if rejects := w.rejects(); len(rejects) != 1 || rejects[place{0, schemas.Offset(len(records))}] != garbage {
		w.Errorf("rejects %#v", rejects)
	}
}

func TestFormatsWithoutARegistry(t *testing.T) {
	t.Parallel()
	const ewkb = "\x00\x20\x00\x00\x01\x00\x00\x13\xce\x3f\xf0\x00\x00\x00\x00\x00\x00\x40\x00\x00\x00\x00\x00\x00\x00"
	for _, c := range []struct {
		format       schemas.Format
		attributes   string
		values, want []string
		crs          schemas.CRS
	}{
		{
			format: schemas.Format{Name: "geojson"}, attributes: "zip big never deep zoned naive", crs: schemas.LonLat,
			values: []string{`{"type":"Feature","geometry":{"type":"Point","coordinates":[1,2]},"properties":{"zip":"00501","big":9007199254740993,` +
				`"never":null,"deep":{"a":[1,null]},"zoned":"2024-03-01T12:00:00+02:00","naive":"2024-03-01T12:00:00"}}`},
			want: []string{`POINT (1 2) "00501" 9007199254740993 null {"a":[1,null]} "2024-03-01T10:00:00Z" "2024-03-01T12:00:00"`},
		},
		{
			format: schemas.Format{Name: "json", X: "Message.Fix.East", Y: "Message.Fix.North"}, attributes: "MMSI", crs: schemas.LonLat,
			values: []string{`{"MMSI":7,"Message":{"Fix":{"North":60.1,"East":"24.9"}}}`}, want: []string{"POINT (24.9 60.1) 7"},
		},
		{
			format: schemas.Format{Name: "wkt"}, crs: "EPSG:5070",
			values: []string{"SRID=5070;POINT M (1 2 3)"}, want: []string{"POINT M (1 2 3)"},
		},
		{
			format: schemas.Format{Name: "wkb"}, crs: "EPSG:5070",
			values: []string{ewkb, fmt.Sprintf("%X", ewkb)}, want: []string{"POINT (1 2)", "POINT (1 2)"},
		},
	} {
		t.Run(c.format.Name, func(t *testing.T) {
			w := newWorld(t, 1)
			var records []*kgo.Record
			for _, value := range c.values {
				records = append(records, kgo.StringRecord(value))
			}
			w.indexAs(c.format, "", records)
			if w.expectRows(c.attributes, c.want...); w.head().State.CRS != c.crs {
				t.Errorf("the CRS is %s, want %s", w.head().State.CRS, c.crs)
			}
		})
	}
}

func TestFormatsOfConfluentsSerializers(t *testing.T) {
	t.Parallel()
	registry := srfake.New()
	t.Cleanup(registry.Close)
	records := map[string][]*kgo.Record{}
	for line := range bytes.Lines(testenv.Python(t, "../internal/decode/testdata/confluent.py", registry.URL())) {
		var m struct {
			Format  string
			Value   []byte
			Headers []kgo.RecordHeader
		}
		if err := json.Unmarshal(line, &m); err != nil {
			t.Fatal(err)
		}
		records[m.Format] = append(records[m.Format], &kgo.Record{Value: m.Value, Headers: m.Headers})
	}
	records["debezium"] = records["debezium"][7:10] // one table's insert, update and delete
	for name, c := range map[string]struct {
		attributes string
		want       []string
	}{
		"avro": {"id", slices.Concat(
			[]string{"POINT (1 2.5) 9007199254740993", "POINT (1 2) 2"}, slices.Repeat([]string{"POINT (1 2) null"}, 3), []string{"POINT (1 2) 3"})},
		"protobuf":   {"id price", []string{"POINT (1 0) null null", "POINT (1 2) 18446744073709551615 12.5", "POINT (0 0) null null"}},
		"jsonschema": {"zip", []string{`POINT (1 2) "00501"`, "POINT (1 2) null"}},
		"debezium":   {"__op", []string{`POINT (10 20) "c"`, `LINESTRING (1 2, 3 4) "u"`, `LINESTRING (1 2, 3 4) "d"`}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.indexAs(schemas.Format{Name: name, PlanarEdges: true}, registry.URL(), records[name])
			w.expectRows(c.attributes, c.want...)
		})
	}
}

func TestARegistryThatIsDownHoldsRecordsBack(t *testing.T) {
	w := newWorld(t, 1)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	const fields = `{"type":"record","name":"Ping","fields":[{"name":"wkt","type":"string"}`
	registry.SeedSchema("ping", 1, 1, sr.Schema{Schema: fields + "]}"})
	registry.SeedSchema("ping", 2, 2, sr.Schema{Schema: fields + `,{"name":"late","type":"long"}]}`})
	var down atomic.Bool
	var dropped atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if down.Load() {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		http.StripPrefix("/"+w.topic, registry.Handler()).ServeHTTP(out, r)
	}))
	t.Cleanup(front.Close)
	options := w.options()
	options.Format.Name, options.Registry = "avro", front.URL+"/"+w.topic // schemas are cached by address
	p := w.start(options)
	w.produce(kgo.StringRecord("\x00\x00\x00\x00\x01\x16POINT (1 2)"))
	w.caughtUp()

	down.Store(true)
	w.produce(kgo.StringRecord("\x00\x00\x00\x00\x02\x16POINT (3 4)\x0e"))
	w.until("the registry has been tried again", func() bool { return dropped.Load() >= 3 })
	if end := w.head().State.Sources[0].End; end != 1 {
		t.Errorf("the index went on to offset %d without the registry", end)
	}
	down.Store(false)
	w.caughtUp()
	_ = p.stop()
	w.expectRows("late", "POINT (1 2) null", "POINT (3 4) 7")
}
