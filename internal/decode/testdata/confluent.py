"""Serializes messages with confluent-kafka, registering their schemas at the URL given.

Prints one JSON object a line: the format, the value in base64, and any headers.
"""

import base64
import datetime as dt
import gzip
import json
import sys
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    struct_pb2,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)
from google.type import date_pb2, latlng_pb2

Json = dict[str, Any]
NOON = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)
# The mock registry gives a GUID when a schema is looked up, but not when it is registered.
IN_HEADER = {"schema.id.serializer": header_schema_id_serializer, "auto.register.schemas": False}


def fresh_client() -> SchemaRegistryClient:
    return SchemaRegistryClient({"url": sys.argv[1]})


client = fresh_client()


def emit(name: str, topic: str, serialize: Callable[..., bytes], message: object) -> None:
    added: Any = []
    context = SerializationContext(topic, MessageField.VALUE, added)
    value = base64.b64encode(serialize(message, context)).decode()
    headers = [{"Key": k, "Value": base64.b64encode(v).decode()} for k, v in added]
    print(json.dumps({"Format": name, "Value": value, "Headers": headers}))


def record(name: str, /, **fields: object) -> Json:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(base: str, name: str, **more: int) -> Json:
    return {"type": base, "logicalType": name, **more}


def avro() -> None:
    first = record("Ping", id="long", lon="double", lat="float")
    emit("avro", "ping", AvroSerializer(client, json.dumps(first)), {"id": 2**53 + 1, "lon": 1, "lat": 2.5})
    fields: dict[str, tuple[object, object]] = {
        "id": ("long", 2),
        "lon": (["null", "double"], 1.0),
        "lat": (["null", "double"], 2.0),
        "zip": (["null", "string"], "00501"),
        "none": (["null", "string"], None),
        "ratio": ("double", float("nan")),
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-0.05")),
        "at": (["null", logical("long", "timestamp-micros")], NOON),
        "local": (logical("long", "local-timestamp-millis"), 1709294400500),
        "day": (logical("int", "date"), dt.date(1969, 12, 31)),
        "clock": (logical("int", "time-millis"), dt.time(8, 30)),
        "uid": (logical("string", "uuid"), uuid.UUID(int=1)),
        "mode": ({"type": "enum", "name": "Mode", "symbols": ["BUS", "TRAM"]}, "TRAM"),
        "raw": ({"type": "fixed", "name": "Two", "size": 2}, b"\x00\xff"),
        "tags": ({"type": "map", "values": {"type": "array", "items": ["null", "int"]}}, {"b": [1, None], "a": []}),
        "chain": (record("Link", n="int", next=["null", "Link"]), {"n": 1, "next": {"n": 2, "next": None}}),
    }
    second = record("Ping", **{name: field[0] for name, field in fields.items()})
    emit("avro", "ping", AvroSerializer(client, json.dumps(second)), {n: f[1] for n, f in fields.items()})

    client.register_schema("spot", Schema(json.dumps(record("geo.Spot", lat="double", lon="double")), "AVRO"))
    visit = Schema(json.dumps(record("Visit", position="geo.Spot")), "AVRO", [SchemaReference("geo.Spot", "spot", 1)])
    emit("avro", "visit", AvroSerializer(client, visit), {"position": {"lat": 2, "lon": 1}})
    emit("avro", "text", AvroSerializer(client, '"string"'), "POINT (1 2)")
    emit(
        "avro", "bytes", AvroSerializer(client, '"bytes"'), bytes.fromhex("00000000013ff00000000000004000000000000000")
    )
    emit(
        "avro", "ping", AvroSerializer(fresh_client(), json.dumps(first), conf=IN_HEADER), {"id": 3, "lon": 1, "lat": 2}
    )


UNITS = """name: "units.proto" package: "city" syntax: "proto3"
enum_type { name: "Mode" value { name: "BUS" number: 0 } value { name: "TRAM" number: 1 } }"""
PINGS = """name: "pings.proto" package: "city" syntax: "proto3"
message_type { name: "Ping"
  field { name: "lon" number: 1 type: TYPE_DOUBLE } field { name: "lat" number: 2 type: TYPE_DOUBLE } }
message_type { name: "Outer" nested_type { name: "Visit"
  field { name: "position" number: 1 type_name: ".google.type.LatLng" }
  field { name: "id" number: 2 type: TYPE_UINT64 }
  field { name: "mode" number: 3 type_name: ".city.Mode" }
  field { name: "at" number: 4 type_name: ".google.protobuf.Timestamp" }
  field { name: "day" number: 5 type_name: ".google.type.Date" }
  field { name: "price" number: 6 type_name: ".confluent.type.Decimal" }
  field { name: "seats" number: 7 type_name: ".google.protobuf.Int32Value" }
  field { name: "more" number: 8 type_name: ".google.protobuf.Struct" }
  field { name: "stops" number: 9 type: TYPE_SINT32 label: LABEL_REPEATED }
  field { name: "unset" number: 10 type_name: ".city.Ping" } } }"""


def protobuf() -> None:
    pool = descriptor_pool.Default()
    pool.Add(text_format.Parse(UNITS, descriptor_pb2.FileDescriptorProto()))
    pings = text_format.Parse(PINGS, descriptor_pb2.FileDescriptorProto())
    imports = [latlng_pb2, date_pb2, timestamp_pb2, wrappers_pb2, struct_pb2, decimal_pb2]
    pings.dependency.extend(["units.proto", *(module.DESCRIPTOR.name for module in imports)])
    pool.Add(pings)
    ping, visit = (
        message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in ("city.Ping", "city.Outer.Visit")
    )
    emit("protobuf", "ping-proto", ProtobufSerializer(ping, client), ping(lon=1, lat=0))
    message = visit(
        position={"latitude": 2, "longitude": 1},
        id=2**64 - 1,
        mode=1,
        at=NOON,
        day={"year": 2024, "month": 3, "day": 1},
        price={"value": b"\x04\xe2", "scale": 2},
        seats={"value": 0},
        more={"a": [True]},
        stops=[-1, 2],
    )
    emit("protobuf", "visit-proto", ProtobufSerializer(visit, client), message)
    emit("protobuf", "ping-proto", ProtobufSerializer(ping, fresh_client(), IN_HEADER), ping())


def json_schema() -> None:
    serializer = JSONSerializer(json.dumps({"title": "Ping", "type": "object"}), client)
    emit("jsonschema", "ping-json", serializer, {"zip": "00501", "lon": 1, "lat": 2})
    point = {"type": "Point", "coordinates": [1, 2]}
    emit("jsonschema", "ping-json", serializer, {"type": "Feature", "geometry": point, "properties": {"a": 1}})


def avro_type(connect: Json, defined: set[str]) -> object:
    """Translates a Kafka Connect schema by the conventions of the Avro converter."""
    kind, name = connect["type"], connect.get("name")
    base = {"int16": "int", "int32": "int", "int64": "long"}.get(kind, kind)
    avro: Any = {"type": base}
    if kind == "struct":
        if name in defined:
            return ["null", name] if connect["optional"] else name
        defined.add(connect["name"])
        avro = record(connect["name"], **{f["field"]: avro_type(f, defined) for f in connect["fields"]})
    elif kind == "array":
        avro["items"] = avro_type(connect["items"], defined)
    elif kind == "map":
        avro["values"] = avro_type(connect["values"], defined)
    elif name == "org.apache.kafka.connect.data.Decimal":
        avro = logical("bytes", "decimal", precision=64, scale=int(connect["parameters"]["scale"]))
    if name:
        avro["connect.name"] = name
    return ["null", avro] if connect["optional"] else avro


def avro_value(connect: Json, value: Any) -> object:
    if value is None:
        return None
    if connect["type"] == "struct":
        return {f["field"]: avro_value(f, value[f["field"]]) for f in connect["fields"]}
    if connect["type"] == "array":
        return [avro_value(connect["items"], element) for element in value]
    if connect["type"] == "double":
        return float(value)
    return base64.b64decode(value) if connect["type"] == "bytes" else value


def debezium() -> None:
    for line in gzip.decompress(Path(__file__).with_name("debezium.tsv.gz").read_bytes()).splitlines():
        event = json.loads(line.split(b"\t")[1])
        serializer = AvroSerializer(client, json.dumps(avro_type(event["schema"], set())))
        emit("debezium", event["schema"]["name"], serializer, avro_value(event["schema"], event["payload"]))


avro()
protobuf()
json_schema()
debezium()
