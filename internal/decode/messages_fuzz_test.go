package decode_test

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"testing"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/avro"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/decode/protobuf"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// auditor fails on a shape that breaks a promise of package schemas, and adds up the rejects' bytes.
type auditor struct{ rejected int }

func (a *auditor) Reject(r schemas.Reject) error {
	a.rejected += len(r.Data)
	if r.Reason == "" || !utf8.ValidString(r.Reason+" "+r.Place) {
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
		`{"op":"d","before":{"x":0,"y":0},"source":{"ts_ms":1}}`, "\x00\x00\x00\x00\x01", `{"a":"{\"wkb\":\"AQEAAAAAAAAAAAD4PwAAAAAAAARA\"}"}`,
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
			if err := decoder.Decode(t.Context(), record, &audit); err != nil || audit.rejected > len(value) {
				t.Fatalf("%+v: %v, with %d bytes rejected", format, err, audit.rejected)
			}
		}
	})
}

func FuzzHeaders(f *testing.F) {
	for _, name := range append(decode.Formats(), packed.Format) {
		f.Add([]byte(`{"name":"`+name+`"}`), []byte("f\xff:1"), []byte(nil), []byte("x,y\n1,2\n3"))
	}
	f.Add([]byte(`{"name":"csv","columns":["x","y","srid",""],"delimiter":";","decimal":",","folders":[{"name":"a","text":"1"}]}`),
		[]byte(":"), []byte(nil), []byte("1,5;2\n1;2;3;4"))
	f.Add([]byte(`{"name":"debezium","geometry":"a.0"}`), []byte(nil), []byte("\x01"), []byte(`{"a":[[1,2]]}`))
	f.Add([]byte(`{"name":"rect","corner":[0,0]}`), []byte("f:9223372036854775807"), []byte(nil), []byte("0,0,1,1\n?"))
	f.Fuzz(func(t *testing.T, format, place, id, value []byte) {
		record := &schemas.Record{Key: id, Value: value, Headers: []schemas.Header{{Key: decode.FormatHeader, Value: format}}}
		for key, header := range map[string][]byte{decode.PlaceHeader: place, registry.ValueHeader: id} {
			if len(header) > 0 {
				record.Headers = append(record.Headers, schemas.Header{Key: key, Value: header})
			}
		}
		decoder, err := decode.New(schemas.Format{}, decode.Options{})
		if err == nil {
			err = decoder.Decode(t.Context(), record, new(auditor))
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzFramed fuzzes a schema with its message.
func FuzzFramed(f *testing.F) {
	f.Add(pingSchema, []byte("\x16POINT (1 2)"))
	f.Add(treeSchema, []byte("\x02\x00\x00"))
	f.Add(`{"type":"record","name":"a.R","fields":[{"name":"x","type":{"type":"fixed","name":"F","size":1,"logicalType":"decimal","scale":1}},`+
		`{"name":"y","type":["null","F"]},{"name":"m","type":{"type":"map","values":{"type":"enum","name":"E","symbols":["A"]}}}]}`,
		[]byte("\x01\x02\x02\x02\x02k\x00\x00"))
	f.Add(printedSchema, []byte("\x00"+printedMessage))
	f.Fuzz(func(t *testing.T, schema string, body []byte) {
		for _, compile := range []func(registry.Schema) (func(registry.Frame) (field.Field, error), error){avro.Compile, protobuf.Compile} {
			read, err := compile(registry.Schema{Text: schema})
			if err != nil {
				continue
			}
			message, err := read(registry.Frame{Body: body})
			if text := message.AppendJSON(nil); err == nil && !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
				t.Fatalf("the message is %s", text)
			}
		}
	})
}
