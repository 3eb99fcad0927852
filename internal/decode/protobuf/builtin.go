package protobuf

import "github.com/shapeloom/shapeloom/internal/decode/registry"

// builtInProtos declare what Confluent's serializers import without registering
// it, beyond the google/protobuf files that the compiler has.
var builtInProtos = []registry.Source{
	googleType("latlng", `message LatLng { double latitude = 1; double longitude = 2; }`),
	googleType("date", `message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`),
	googleType("timeofday", `message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`),
	googleType("money", `message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`),
	{Name: "confluent/type/decimal.proto", Text: `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`},
	{Name: "confluent/types/decimal.proto", Text: `syntax = "proto3"; import public "confluent/type/decimal.proto";`},
	{Name: "confluent/meta.proto", Text: `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`},
}

func googleType(name, declaration string) registry.Source {
	return registry.Source{Name: "google/type/" + name + ".proto", Text: `syntax = "proto3"; package google.type; ` + declaration}
}
