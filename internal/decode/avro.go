package decode

import (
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

// avroRecords has the fields of each record type in a schema, by its full name.
type avroRecords map[avroName][]avro.SchemaField

type avroName struct{ namespace, name string }

func nameOf(node *avro.SchemaNode) avroName {
	if dot := strings.LastIndexByte(node.Name, '.'); dot >= 0 {
		return avroName{node.Name[:dot], node.Name[dot+1:]}
	}
	return avroName{node.Namespace, node.Name}
}

func (records avroRecords) collect(node *avro.SchemaNode) {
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
func (records avroRecords) options() []avro.SchemaOpt {
	options := []avro.SchemaOpt{avro.WithLaxNames(nil)}
	for kind := range strings.FieldsSeq("boolean int long float double bytes string enum fixed array map record") {
		options = append(options, avro.CustomType{
			AvroType: kind,
			Decode:   func(v any, node *avro.SchemaNode) (any, error) { return records.field(v, node) },
		})
	}
	return options
}

func compileAvro(text string, imports []source) (codec, error) {
	records := avroRecords{}
	options := records.options()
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
	root := schema.Root()
	if records.collect(root); root.Type == "bytes" {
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

func (records avroRecords) field(v any, node *avro.SchemaNode) (f field, err error) {
	switch v := v.(type) {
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
		f.members, err = records.members(v, node)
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
	if name == "" && nameOf(node) == (avroName{"io.debezium.data", "VariableScaleDecimal"}) {
		name = "io.debezium.data.VariableScaleDecimal"
	}
	return logicalField(name, int64(node.Scale), f)
}

// members returns a record's fields in the schema's order, or a map's in the order of their keys.
func (records avroRecords) members(values map[string]any, node *avro.SchemaNode) ([]field, error) {
	members := make([]field, 0, len(values))
	add := func(name string) {
		f, _ := values[name].(field)
		f.name = []byte(name)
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
