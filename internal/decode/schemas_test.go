package decode_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// printedSchema is in the form in which Confluent's registry prints a descriptor.
const printedSchema = `syntax = "proto3";
package fleet;

import "google/type/datetime.proto";
import "validate/validate.proto";

option (confluent.file_meta) = { doc: "buses" };

message Bus {
  string wkt = 1 [(confluent.field_meta) = {
    params: [ { key: "connect.type", value: "string" } ]
  }, (validate.rules).string.min_len = 1];
  repeated .fleet.Bus.SeatMapEntry seat_map = 2;
  .google.type.DateTime seen = 3;
  repeated PairEntry others = 4;

  message SeatMapEntry {
    option map_entry = true;

    string key = 1;
    int32 value = 2;
  }
  message PairEntry {
    option map_entry = true;

    string key = 1;
    int32 value = 2;
  }
}
`

const printedMessage = "\x0a\x0bPOINT (1 2)" + "\x12\x05\x0a\x01a\x10\x07" + "\x1a\x02\x10\x03" + "\x22\x05\x0a\x01b\x10\x08"

func TestProtobufAsTheRegistryHasIt(t *testing.T) {
	line, _, err := geometry.AppendWKT(nil, []byte("LINESTRING (0 0, 1 1)"))
	if err != nil {
		t.Fatal(err)
	}
	const proto = `syntax = "proto3"; `
	address := serve(t, answering(map[string]string{
		"/ids/1":                answerOf("PROTOBUF", printedSchema),
		"/ids/2":                answerOf("PROTOBUF", proto+`message A { map<string, string> m = 1; message B { sint32 x = 1; sint32 y = 2; } }`),
		"/ids/3":                answerOf("PROTOBUF", proto+`import public "bus.proto";`, "bus.proto"),
		"/bus.proto/versions/1": answerOf("PROTOBUF", printedSchema),
		"/ids/4":                answerOf("PROTOBUF", proto+`message Row { Geography area = 1; message Geography { bytes wkb = 1; int32 srid = 2; } }`),
		"/ids/5":                answerOf("PROTOBUF", `edition = "2023"; message P { int32 x = 1; int32 y = 2 [features.field_presence = IMPLICIT]; int32 n = 3; }`),
		"/ids/6": answerOf("PROTOBUF", `enum E { option allow_alias = true; A = 0; B = 0; }
			message P { required int32 x = 1; optional int32 y = 2 [default = 5]; optional E e = 3 [default = B]; }`),
	}))
	got := transcribe(t, schemas.Format{Name: "protobuf"}, address,
		framedAs(1, "\x00"+printedMessage), framedAs(2, "\x04\x00\x00"+"\x08\x02\x10\x04"), framedAs(3, "\x00"+printedMessage),
		framedAs(4, "\x00\x0a\x2b\x0a\x29"+string(line)), framedAs(5, "\x00\x08\x01"), framedAs(6, "\x00\x08\x01\x10\x02\x18\x00"))
	const bus = `POINT (1 2) seat_map:json={"a":7} seen:json={"year":0,"month":3,"day":0,"hours":0,"minutes":0,"seconds":0,"nanos":0,` +
		`"utc_offset":null,"time_zone":null} others:json=[{"key":"b","value":8}]`
	expectLines(t, got, bus, "POINT (1 2)", bus, "reject …--planar-edges", "POINT (1 0) n:null=null", `POINT (1 2) e:text="A"`)
}

func TestProtobufBuiltInImports(t *testing.T) {
	schema := `syntax = "proto3"; import "confluent/type/variant.proto"; message M { string wkt = 1; confluent.type.Variant v = 2;`
	imports := ""
	for i, pair := range strings.Fields("calendar_period:CalendarPeriod color:Color date:Date datetime:DateTime dayofweek:DayOfWeek " +
		"decimal:Decimal expr:Expr fraction:Fraction interval:Interval latlng:LatLng money:Money month:Month phone_number:PhoneNumber " +
		"postal_address:PostalAddress quaternion:Quaternion timeofday:TimeOfDay") {
		file, message, _ := strings.Cut(pair, ":")
		imports += fmt.Sprintf(`import "google/type/%s.proto";`, file)
		schema += fmt.Sprintf("google.type.%s %s = %d;", message, file, i+3)
	}
	address := serve(t, answering(map[string]string{"/ids/1": answerOf("PROTOBUF", schema+"}"+imports)}))
	expectLines(t, transcribe(t, schemas.Format{Name: "protobuf"}, address, framedAs(1, "\x00\x0a\x0bPOINT (1 2)\x70\x0c")), `POINT (1 2) …month:text="DECEMBER"`)
}

func TestAvroTypes(t *testing.T) {
	const connect = `"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal"`
	for _, c := range []struct{ field, body, want string }{
		{`"type":{` + connect + `,"connect.parameters":{"scale":"5"}}`, "\x02\x7b", "float=0.00123"},
		{`"type":{` + connect + `,"connect.parameters":{"scale":"-2"}}`, "\x02\x7b", "float=12300"},
		{`"type":{` + connect + `,"logicalType":"decimal","precision":64,"scale":-2}`, "\x02\x7b", "float=12300"},
		{`"type":{` + connect + `,"logicalType":"decimal","precision":3,"scale":5}`, "\x02\x7b", "float=0.00123"},
		{`"type":{` + connect + `}`, "\x02\x7b", `bytes="ew=="`},
		{`"type":{"type":"bytes","logicalType":"decimal","precision":3}`, "\x02\x7b", "int=123"},
		{`"type":{"type":"fixed","name":"decimal","namespace":"","size":1}`, "\x7b", `bytes="ew=="`},
		{`"type":["null","int"],"logicalType":"date"`, "\x02\x02", `date="1970-01-02"`},
		{`"type":["string","null"],"default":null`, "\x02", "null=null"},
		{`"type":"int","default":"none","order":"any","aliases":["wkt"]`, "\x02", "int=1"},
		{`"type":{"type":"enum","name":"E","symbols":["a-b"],"default":"X"},"default":"Y"`, "\x00", `text="a-b"`},
		{`"type":{"type":"array","items":"int"}`, "\x03\x04\x02\x04\x02\x06\x00", "json=[1,2,3]"},
		{`"type":{"type":"map","values":"int"}`, "\x06\x02b\x02\x02a\x04\x02b\x06\x00", `json={"a":2,"b":3}`},
		{`"type":{"type":"record","name":"b.In","fields":[{"name":"f","type":{"type":"fixed","name":"F","size":1}},` +
			`{"name":"g","type":"b.F"},{"name":"r","type":["null","a.R"]}]}`, "xy\x00", `json={"f":"eA==","g":"eQ==","r":null}`},
	} {
		schema := `{"type":"record","name":"R","namespace":"a","fields":[{"name":"wkt","type":"string"},{"name":"v",` + c.field + `}]}`
		address := serve(t, answering(map[string]string{"/ids/1": answerOf("", schema)}))
		expectLines(t, transcribe(t, schemas.Format{Name: "avro"}, address, framedAs(1, ping+c.body)), "POINT (1 2) v:"+c.want)
	}
}

func TestSchemaContexts(t *testing.T) {
	fake := newRegistry(t)
	for context, name := range map[string]string{"": "home", ":.east:": "east", ":.west:": "west"} {
		// Every context has its own ids 1 and 2, and its own subject "tag".
		fake.SeedSchema(context+"tag", 1, 1, sr.Schema{Schema: `{"type":"enum","name":"Tag","symbols":["` + name + `"]}`})
		fake.SeedSchema(context+name+"-value", 1, 2, sr.Schema{
			Schema:     `{"type":"record","name":"R","fields":[{"name":"wkt","type":"string"},{"name":"` + name + `","type":"Tag"}]}`,
			References: []sr.SchemaReference{{Name: "Tag", Subject: "tag", Version: 1}},
		})
	}
	for _, c := range []struct{ path, topic, want string }{
		{"", "home", "home"}, {"", "east", "east"}, {"", "west", "west"}, {"", "other", "home"},
		{"/contexts/.west", "west", "west"}, {"/contexts/.east/", "other", "east"},
	} {
		decoder, err := decode.New(schemas.Format{Name: "avro"}, decode.Options{Registry: fake.URL() + c.path, Topic: c.topic})
		if err != nil {
			t.Fatal(err)
		}
		var got transcript
		err = decoder.Decode(t.Context(), framedAs(2, ping+"\x00"), &got)
		if want := fmt.Sprintf("POINT (1 2) %s:text=%[1]q", c.want); err != nil || !slices.Equal(got, transcript{want}) {
			t.Errorf("%+v: got %q and %v", c, got, err)
		}
	}
}
