package decode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/shapeloom/shapeloom/internal/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

func compileAvro(text string, imports []source) (codec, error) {
	// The library calls avroField on each value, children first, with its part of the schema.
	options := []avro.SchemaOpt{avro.WithLaxNames(nil), avro.CustomType{
		Decode: func(v any, node *avro.SchemaNode) (any, error) { return avroField(v, node) },
	}}
	var named avro.SchemaCache
	parsed := map[string]bool{}
	for _, imported := range imports {
		if parsed[imported.name] {
			continue
		}
		parsed[imported.name] = true
		if _, err := named.Parse(imported.text, options...); err != nil {
			return nil, fmt.Errorf("reference %s: %w", imported.name, err)
		}
	}
	schema, err := named.Parse(text, options...)
	if err != nil {
		return nil, err
	}
	if schema.Root().Type == "bytes" {
		// Confluent's serializers write such a message with no length before it.
		return func(f frame) (field, error) { return field{value: schemas.BytesValue(f.body)}, nil }, nil
	}
	return func(f frame) (field, error) {
		var decoded any
		rest, err := schema.Decode(f.body, &decoded)
		if err == nil && len(rest) > 0 {
			err = errors.New("bytes follow the end of the Avro message")
		}
		message, _ := decoded.(field)
		return message, err
	}, nil
}

func avroField(v any, node *avro.SchemaNode) (f field, err error) {
	switch v := v.(type) {
	case field:
		return v, nil
	case nil:
	case bool:
		f.value = schemas.BoolValue(v)
	case int32:
		f.value = schemas.IntValue(int64(v))
	case int64:
		f.value = schemas.IntValue(v)
	case float32:
		f.value = schemas.FloatValue(float64(v))
	case float64:
		f.value = schemas.FloatValue(v)
	case []byte:
		f.value = schemas.BytesValue(v)
	case string:
		f, err = textField(v)
	case []any:
		elements := make([]field, len(v))
		for i := range v {
			elements[i], _ = v[i].(field)
		}
		f = arrayOf(elements)
	case map[string]any:
		f.members, err = avroMembers(v, node)
	default:
		err = fmt.Errorf("an Avro %s came as %T", node.Type, v)
	}
	if err != nil {
		return f, err
	}
	name := node.LogicalType
	if name == "" {
		name, _ = node.Props["connect.name"].(string)
	}
	if name == "" && strings.HasSuffix(node.Name, "VariableScaleDecimal") {
		name = "io.debezium.data.VariableScaleDecimal"
	}
	return logicalField(name, int64(node.Scale), f)
}

// avroMembers returns a record's fields in the schema's order, or a map's in the order of their keys.
func avroMembers(values map[string]any, node *avro.SchemaNode) ([]field, error) {
	members := make([]field, 0, len(values))
	add := func(name string) {
		f, _ := values[name].(field)
		f.name = []byte(name)
		members = append(members, f)
	}
	if node.Type != "map" {
		for i := range node.Fields {
			add(node.Fields[i].Name)
		}
		return members, nil
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !utf8.ValidString(key) {
			return nil, jsonscan.ErrNotUTF8
		}
		add(key)
	}
	return members, nil
}
