package decode_test

import (
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	pingRow   = `{"id":"vehicle-00017","lon":12.345678,"lat":48.765432,"speed":31.5,"heading":270,"time":"2026-06-01T08:00:00.017Z","status":"driving"}`
	pingEvent = `{"before":null,"after":` + pingRow + `,"source":{"version":"3.0.0.Final","connector":"postgresql","name":"fleet","ts_ms":1780300800017,` +
		`"snapshot":"false","db":"fleet","schema":"public","table":"pings","txId":300800017,"lsn":60160003400,"xmin":null},` +
		`"transaction":null,"op":"c","ts_ms":1780300800022}`
	pingEventSchema = `{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"string"},` +
		`{"field":"lon","type":"double"},{"field":"lat","type":"double"},{"field":"speed","type":"double"},{"field":"heading","type":"int32"},` +
		`{"field":"time","type":"string","name":"io.debezium.time.ZonedTimestamp"},{"field":"status","type":"string"}]},` +
		`{"field":"source","type":"struct","fields":[{"field":"ts_ms","type":"int64"}]}]}`
	pingAvro = `{"type":"record","name":"Ping","fields":[{"name":"id","type":"string"},{"name":"lon","type":"double"},{"name":"lat","type":"double"},
		{"name":"speed","type":"double"},{"name":"heading","type":"int"},{"name":"time","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"status","type":"string"}]}`
	pingProtobuf = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Ping { string id = 1; double lon = 2; double lat = 3; double speed = 4; int32 heading = 5; google.protobuf.Timestamp time = 6; string status = 7; }`
	double = "\x00\x00\x00\x00\x00\x80\x3f\x40"
)

// pingDecoders decode a vehicle's report, each in one encoding.
func pingDecoders(t *testing.T) map[string]func() {
	t.Helper()
	address := serve(t, answering(map[string]string{"/ids/1": answerOf("", pingAvro), "/ids/2": answerOf("PROTOBUF", pingProtobuf)}))
	decoders := map[string]func(){}
	for name, c := range map[string]struct {
		format string
		record *schemas.Record
	}{
		"json": {"json", messageOf(pingRow)},
		"avro": {"avro", framedAs(1, "\x1avehicle-00017"+double+double+double+"\x9c\x04\xa2\x80\xc0\xb2\xd0\x67\x0edriving")},
		"protobuf": {"protobuf", framedAs(2, "\x00\x0a\x0dvehicle-00017\x11"+double+"\x19"+double+"\x21"+double+
			"\x28\x8e\x02\x32\x09\x08\x80\x80\xf5\xd0\x06\x10\xe8\x07\x3a\x07driving")},
		"debezium":             {"debezium", messageOf(pingEvent)},
		"debezium with schema": {"debezium", messageOf(`{"schema":` + pingEventSchema + `,"payload":` + pingEvent + `}`)},
	} {
		decoder, err := decode.New(schemas.Format{Name: c.format}, decode.Options{Registry: address})
		if err != nil {
			t.Fatal(err)
		}
		ctx, sink := t.Context(), new(shapeCounter)
		decoders[name] = func() {
			if err := decoder.Decode(ctx, c.record, sink); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
	}
	return decoders
}

func TestEncodingsDecodeWithoutAllocating(t *testing.T) {
	for name, once := range pingDecoders(t) {
		if n := testing.AllocsPerRun(100, once); n != 0 {
			t.Errorf("%s: %v allocations for each record", name, n)
		}
	}
}

func TestEventsShareNothing(t *testing.T) {
	const typedSource = `{"schema":{"type":"struct","fields":[{"field":"source","type":"struct","fields":[{"field":"d","type":"int32","name":"io.debezium.time.Date"}]}]},`
	got := transcribe(t, schemas.Format{Name: "debezium"}, "",
		messageOf(`{"after":{"x":1,"y":2,"a":"\n"},"after":{"x":5,"y":6},"source":{"ts_ms":1000,"ts_ms":2},"op":"c"}`),
		messageOf(`{"before":{"x":3,"y":4},"after":null,"source":{},"op":"d"}`),
		messageOf(typedSource+`"payload":{"after":{"x":1,"y":2},"source":{"d":1,"ts_ms":2000},"op":"c"}}`),
		messageOf(`{"schema":null,"payload":{"after":{"x":1,"y":2},"source":{"d":1},"op":"c"}}`),
		messageOf(`{"x":1,"y":2,"after":{"a":1},"payload":{"b":2},"source":{"c":3}}`),
		messageOf(`{"x":1,"y":2,"after":{"a":NaN}}`))
	expectLines(t, got, `POINT (1 2) a:text="\n" __op:text="c" __source_ts:time="1970-01-01T00:00:01…`,
		`POINT (3 4) __op:text="d" __source:json={}`,
		`POINT (1 2) __op:text="c" __source_ts:time="1970-01-01T00:00:02…__source:json={"d":"1970-01-02","ts_ms":2000}`,
		`POINT (1 2) __op:text="c" __source:json={"d":1}`,
		`POINT (1 2) after:json={"a":1} payload:json={"b":2} source:json={"c":3}`, "reject …NaN")
}
