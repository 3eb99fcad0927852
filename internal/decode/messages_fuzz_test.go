package decode_test

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// auditor fails on a shape that breaks a promise of package schemas, and adds up the rejects' bytes.
type auditor struct{ rejected int }

func (a *auditor) Reject(r schemas.Reject) error {
	if a.rejected += len(r.Data); r.Reason == "" || !utf8.ValidString(r.Reason) {
		return fmt.Errorf("a reject has reason %q", r.Reason)
	}
	return nil
}

func (*auditor) Shape(shape *schemas.Shape) error {
	if _, err := geometry.Inspect(shape.Geometry); shape.Geometry != nil && err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, a := range shape.Attributes {
		kind, data := a.Value.Kind(), a.Value.Data()
		if taken[a.Name] || !utf8.ValidString(a.Name) || kind == schemas.Text && !utf8.Valid(data) ||
			kind == schemas.JSON && (!jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)) || bytes.ContainsAny(data, "\r\n")) {
			return fmt.Errorf("bad attribute %q: %s %q", a.Name, kind, data)
		}
		taken[a.Name] = true
	}
	return nil
}

func FuzzMessages(f *testing.F) {
	for _, seed := range []string{
		typicalMessages["geojson"], typicalMessages["json"], typicalMessages["wkt"],
		`{"type":"FeatureCollection","features":[` + featureWith(`"a":[ 1 ],"a":"\n"`) + `,null],"crs":"EPSG:5070"}` + "\n\x1e[" + pointJSON + "]",
		`{"a":{"b":{"wkb":"AQEAAAAAAAAAAAD4PwAAAAAAAARA","srid":1}},"c":{"geom":[1,2]},"d":` + pointJSON + `}`,
		`{"schema":{"type":"struct","fields":[{"field":"x","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},` +
			`{"field":"t","type":"array","items":{"name":"io.debezium.time.MicroTime"}},{"field":"j","name":"io.debezium.data.Json"}]},` +
			`"payload":{"x":"+x4=","y":1,"t":[1],"j":"{}"}}`,
		`{"op":"d","before":{"x":0,"y":0},"source":{"ts_ms":1}}`,
	} {
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, value []byte, fromFile bool) {
		record := &schemas.Record{Value: value}
		if fromFile {
			record = linesAt("f:1", string(value))
		}
		for _, format := range []schemas.Format{
			{}, {Name: "json"}, {Name: "json", Geometry: "a.b"}, {Name: "wkt"}, {Name: "wkb"}, {Name: "jsonschema"}, {Name: "debezium"},
		} {
			decoder, err := decode.New(format, decode.Options{})
			if err != nil {
				t.Fatal(err)
			}
			var audit auditor
			needsRegistry := format.Name == "debezium" && bytes.HasPrefix(value, []byte{0})
			if err := decoder.Decode(t.Context(), record, &audit); err != nil && !needsRegistry || audit.rejected > len(value) {
				t.Fatalf("%+v: %v, with %d bytes rejected", format, err, audit.rejected)
			}
		}
	})
}
