// Package avro reads Avro messages as fields. It knows nothing of geometries, and
// does not fetch schemas.
package avro

import (
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/logical"
	"github.com/shapeloom/shapeloom/internal/decode/registry"

	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/avro"

	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// recordFields has the fields of each record type in a schema, by its full name.
type recordFields map[fullName][]avro.SchemaField

type fullName struct{ namespace, name string }

func nameOf(node *avro.SchemaNode) fullName {
	if dot := strings.LastIndexByte(node.Name, '.'); dot >= 0 {
		return fullName{node.Name[:dot], node.Name[dot+1:]}
	}
	return fullName{node.Namespace, node.Name}
}

func (records recordFields) collect(node *avro.SchemaNode) {
	if node == nil {
		return
	}
	if len(node.Fields) > 0 {
		records[nameOf(node)] = node.Fields
	}
	for i := range node.Fields {
		records.collect(&node.Fields[i].Type)
	}
	for i := range node.Branches {
		records.collect(&node.Branches[i])
	}
	records.collect(node.Items)
	records.collect(node.Values)
}

// options have the library pass each value through records.field, children
// first and without its own conversion of logical types.
func (records recordFields) options() []avro.SchemaOpt {
	options := []avro.SchemaOpt{avro.WithLaxNames(nil)}
	for kind := range strings.FieldsSeq("boolean int long float double bytes string enum fixed array map record") {
		options = append(options, avro.CustomType{
			AvroType: kind,
			Decode:   func(v any, node *avro.SchemaNode) (any, error) { return records.field(v, node) },
		})
	}
	return options
}

// Compile returns the reader of a schema's messages, which is safe for concurrent use.
func Compile(source registry.Schema) (func(registry.Frame) (field.Field, error), error) {
	records := recordFields{}
	options := records.options()
	var named avro.SchemaCache
	parsed := map[string]bool{}
	for _, imported := range source.Imports {
		if parsed[imported.Name] {
			continue
		}
		parsed[imported.Name] = true
		if _, err := named.Parse(imported.Text, options...); err != nil {
			return nil, fmt.Errorf("reference %s: %w", imported.Name, err)
		}
	}
	schema, err := named.Parse(source.Text, options...)
	if err != nil {
		return nil, err
	}
	root := schema.Root()
	if records.collect(root); root.Type == "bytes" {
		// Confluent's serializers write such a message with no length before it.
		return func(f registry.Frame) (field.Field, error) {
			return field.Field{Value: schemas.BytesValue(f.Body)}, nil
		}, nil
	}
	return func(f registry.Frame) (field.Field, error) {
		var decoded any
		rest, err := schema.Decode(f.Body, &decoded)
		if err == nil && len(rest) > 0 {
			err = errors.New("bytes follow the end of the Avro message")
		}
		message, _ := decoded.(field.Field)
		return message, err
	}, nil
}

func (records recordFields) field(v any, node *avro.SchemaNode) (f field.Field, err error) {
	switch v := v.(type) {
	case bool:
		f.Value = schemas.BoolValue(v)
	case int32:
		f.Value = schemas.IntValue(int64(v))
	case int64:
		f.Value = schemas.IntValue(v)
	case float32:
		f.Value = schemas.FloatValue(float64(v))
	case float64:
		f.Value = schemas.FloatValue(v)
	case []byte:
		f.Value = schemas.BytesValue(v)
	case string:
		f, err = field.Text(v)
	case []any:
		elements := make([]field.Field, len(v))
		for i := range v {
			elements[i], _ = v[i].(field.Field)
		}
		f = field.Array(elements)
	case map[string]any:
		f.Members, err = records.members(v, node)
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
	if name == "" && nameOf(node) == (fullName{"io.debezium.data", "VariableScaleDecimal"}) {
		name = "io.debezium.data.VariableScaleDecimal"
	}
	return logical.Apply(name, int64(node.Scale), f)
}

// members returns a record's fields in the schema's order, or a map's in the order of their keys.
func (records recordFields) members(values map[string]any, node *avro.SchemaNode) ([]field.Field, error) {
	members := make([]field.Field, 0, len(values))
	add := func(name string) {
		f, _ := values[name].(field.Field)
		f.Name = []byte(name)
		members = append(members, f)
	}
	if node.Type != "map" {
		declared := records[nameOf(node)]
		if len(declared) != len(values) {
			return nil, fmt.Errorf("the schema does not declare record %s", node.Name)
		}
		for i := range declared {
			add(declared[i].Name)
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
