package main

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
)

// encoding is one way to send a ping.
type encoding struct {
	// name is also its topic's, and format is shapeloom's --format.
	name, format string
	// schema, if it has a text, is registered and its id put before each message.
	schema sr.Schema
	append func([]byte, ping) ([]byte, error)
}

var encodings = []encoding{
	{name: "json", format: "json", append: appendJSON},
	{name: "avro", format: "avro", append: appendAvro, schema: sr.Schema{Type: sr.TypeAvro, Schema: avroSchema}},
	{name: "protobuf", format: "protobuf", append: appendProtobuf, schema: sr.Schema{Type: sr.TypeProtobuf, Schema: protobufSchema}},
	{name: "debezium", format: "debezium", append: appendEvent},
	{name: "debezium-with-schema", format: "debezium", append: appendWrappedEvent},
}

func appendJSON(dst []byte, p ping) ([]byte, error) {
	text, err := json.Marshal(p)
	return append(dst, text...), err
}

const avroSchema = `{"type":"record","name":"Ping","fields":[
	{"name":"id","type":"string"},{"name":"lon","type":"double"},{"name":"lat","type":"double"},
	{"name":"speed","type":"double"},{"name":"heading","type":"int"},
	{"name":"time","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"status","type":"string"}]}`

// appendAvro relies on Go's signed varint being Avro's.
func appendAvro(dst []byte, p ping) ([]byte, error) {
	dst = append(binary.AppendVarint(dst, int64(len(p.ID))), p.ID...)
	for _, v := range []float64{p.Lon, p.Lat, p.Speed} {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v))
	}
	dst = binary.AppendVarint(binary.AppendVarint(dst, p.Heading), p.Time.UnixMilli())
	return append(binary.AppendVarint(dst, int64(len(p.Status))), p.Status...), nil
}

const protobufSchema = `syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Ping {
	string id = 1; double lon = 2; double lat = 3; double speed = 4; int32 heading = 5;
	google.protobuf.Timestamp time = 6; string status = 7;
}`

func appendProtobuf(dst []byte, p ping) ([]byte, error) {
	varint := func(dst []byte, field protowire.Number, v int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(v))
	}
	dst = append(dst, 0) // Confluent's index of the schema's first message
	dst = protowire.AppendString(protowire.AppendTag(dst, 1, protowire.BytesType), p.ID)
	for i, v := range []float64{p.Lon, p.Lat, p.Speed} {
		dst = protowire.AppendFixed64(protowire.AppendTag(dst, protowire.Number(2+i), protowire.Fixed64Type), math.Float64bits(v))
	}
	dst = varint(dst, 5, p.Heading)
	timestamp := varint(varint(nil, 1, p.Time.Unix()), 2, int64(p.Time.Nanosecond()))
	dst = protowire.AppendBytes(protowire.AppendTag(dst, 6, protowire.BytesType), timestamp)
	return protowire.AppendString(protowire.AppendTag(dst, 7, protowire.BytesType), p.Status), nil
}

// appendEvent appends an insert into a PostgreSQL table, as Debezium's JSON converter writes it.
func appendEvent(dst []byte, p ping) ([]byte, error) {
	dst, err := appendJSON(append(dst, `{"before":null,"after":`...), p)
	ms := p.Time.UnixMilli()
	return fmt.Appendf(dst, `,"source":{"version":"3.0.0.Final","connector":"postgresql","name":"fleet","ts_ms":%d,"snapshot":"false",`+
		`"db":"fleet","schema":"public","table":"pings","txId":%d,"lsn":%d,"xmin":null},"transaction":null,"op":"c","ts_ms":%d}`,
		ms, ms%1e9, 200*(ms%1e9), ms+5), err
}

// appendWrappedEvent is appendEvent with the converter's schemas.enable, which is its default.
func appendWrappedEvent(dst []byte, p ping) ([]byte, error) {
	dst = append(append(dst, `{"schema":`...), eventSchema...)
	dst, err := appendEvent(append(dst, `,"payload":`...), p)
	return append(dst, '}'), err
}

var eventSchema = func() jsontext.Value {
	const row = `"type":"struct","optional":true,"name":"fleet.public.pings.Value","fields":[
		{"type":"string","optional":false,"field":"id"},{"type":"double","optional":false,"field":"lon"},
		{"type":"double","optional":false,"field":"lat"},{"type":"double","optional":false,"field":"speed"},
		{"type":"int32","optional":false,"field":"heading"},
		{"type":"string","optional":false,"name":"io.debezium.time.ZonedTimestamp","version":1,"field":"time"},
		{"type":"string","optional":false,"field":"status"}]`
	schema := jsontext.Value(`{"type":"struct","fields":[{` + row + `,"field":"before"},{` + row + `,"field":"after"},
		{"type":"struct","optional":false,"name":"io.debezium.connector.postgresql.Source","field":"source","fields":[
			{"type":"string","optional":false,"field":"version"},{"type":"string","optional":false,"field":"connector"},
			{"type":"string","optional":false,"field":"name"},{"type":"int64","optional":false,"field":"ts_ms"},
			{"type":"string","optional":true,"field":"snapshot"},{"type":"string","optional":false,"field":"db"},
			{"type":"string","optional":false,"field":"schema"},{"type":"string","optional":false,"field":"table"},
			{"type":"int64","optional":true,"field":"txId"},{"type":"int64","optional":true,"field":"lsn"},
			{"type":"int64","optional":true,"field":"xmin"}]},
		{"type":"struct","optional":true,"name":"event.block","version":1,"field":"transaction","fields":[
			{"type":"string","optional":false,"field":"id"},{"type":"int64","optional":false,"field":"total_order"},
			{"type":"int64","optional":false,"field":"data_collection_order"}]},
		{"type":"string","optional":false,"field":"op"},{"type":"int64","optional":true,"field":"ts_ms"}],
		"optional":false,"name":"fleet.public.pings.Envelope","version":2}`)
	if err := schema.Compact(); err != nil {
		panic(err)
	}
	return schema
}()
