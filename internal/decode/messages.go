package decode

// messageFormats are what upstream producers send.
var messageFormats = map[string]newReader{
	"geojson":    newGeoJSONReader,
	"json":       newJSONReader,
	"wkt":        newWKTReader,
	"wkb":        newWKBReader,
	"avro":       newFramedReader,
	"protobuf":   newFramedReader,
	"jsonschema": newJSONSchemaReader,
	"debezium":   newDebeziumReader,
}
