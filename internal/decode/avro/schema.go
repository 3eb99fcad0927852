package avro

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode/logical"
)

// node is a type. It has only what reading needs: defaults, aliases and the rules for
// names matter to other readers, and a registry does not insist that they are valid.
type node struct {
	kind kind
	// children are a record's fields, a union's branches, or the one type in an array or a map.
	children []*node
	// names are those of a record's fields, or an enum's symbols.
	names [][]byte
	size  int64
	// logical is the name that package logical knows the type by, if any.
	logical string
	scale   int64
	// meaning is that type, looked up once.
	meaning logical.Type
}

type kind int

const (
	null kind = iota
	boolean
	int32Kind
	int64Kind
	float32Kind
	float64Kind
	bytesKind
	stringKind
	record
	enum
	fixed
	array
	mapKind
	union
)

var primitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// object is a type or a field as JSON has it. A schema's members may be of any JSON type.
type object map[string]any

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

// integer reads a member that is a number or, as Kafka Connect's parameters are, a string.
func (o object) integer(key string) (int64, bool) {
	if number, ok := o[key].(float64); ok {
		return int64(number), number == float64(int32(number))
	}
	number, err := strconv.ParseInt(o.text(key), 10, 32)
	return number, err == nil
}

// parser holds the named types of a schema and of those that it refers to, by their full names.
type parser struct {
	named   map[string]*node
	defined map[*node]bool
}

func (p *parser) parse(text string) (*node, error) {
	var schema any
	if err := json.Unmarshal([]byte(text), &schema, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("it is not an Avro schema: %w", err)
	}
	return p.node(schema, "")
}

func (p *parser) node(schema any, namespace string) (*node, error) {
	switch schema := schema.(type) {
	case string:
		if i := slices.Index(primitives, schema); i >= 0 {
			return &node{kind: kind(i)}, nil
		}
		return p.lookUp(schema, namespace), nil
	case []any:
		return p.parent(union, namespace, schema...)
	case map[string]any:
		return p.complex(schema, namespace)
	default:
		return nil, errors.New("an Avro type is a name, an object or an array")
	}
}

func (p *parser) parent(kind kind, namespace string, children ...any) (*node, error) {
	n := &node{kind: kind}
	for _, schema := range children {
		child, err := p.node(schema, namespace)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// lookUp returns a named type, which may be defined later. As in Java, a bare name
// may also mean a type with no namespace.
func (p *parser) lookUp(name, namespace string) *node {
	full := fullName(name, namespace)
	if p.named[full] == nil && p.named[name] != nil {
		return p.named[name]
	}
	return p.reserve(full)
}

func (p *parser) reserve(full string) *node {
	if p.named[full] == nil {
		p.named[full] = new(node)
	}
	return p.named[full]
}

func (p *parser) complex(o object, namespace string) (n *node, err error) {
	switch o.text("type") {
	case "record", "error", "enum", "fixed":
		return p.define(o, namespace)
	case "array":
		return p.parent(array, namespace, o["items"])
	case "map":
		return p.parent(mapKind, namespace, o["values"])
	}
	n, err = p.node(o["type"], namespace)
	if slices.Contains(primitives, o.text("type")) {
		n.annotate(o)
	}
	return n, err
}

func (p *parser) define(o object, namespace string) (*node, error) {
	if own, ok := o["namespace"].(string); ok {
		namespace = own
	}
	full := fullName(o.text("name"), namespace)
	n := p.reserve(full)
	if p.defined[n] {
		// Two references may each spell out the same type. The later one holds from here on.
		n = new(node)
		p.named[full] = n
	}
	p.defined[n] = true
	n.annotate(o)
	switch o.text("type") {
	case "enum":
		symbols, _ := o["symbols"].([]any)
		n.kind = enum
		for _, symbol := range symbols {
			n.names = append(n.names, fmt.Append(nil, symbol))
		}
	case "fixed":
		size, ok := o.integer("size")
		if !ok || size < 0 {
			return nil, fmt.Errorf("fixed type %.80q has no size", full)
		}
		n.kind, n.size = fixed, size
	default:
		n.kind, n.logical = record, cmp.Or(n.logical, full) // Debezium's structs are known by their names
		n.meaning = logical.Named(n.logical, n.scale)
		return n, p.addFields(n, o, full)
	}
	return n, nil
}

func (p *parser) addFields(n *node, o object, full string) error {
	fields, ok := o["fields"].([]any)
	if !ok {
		return fmt.Errorf("record %.80q has no list of fields", full)
	}
	namespace := full[:max(0, strings.LastIndexByte(full, '.'))]
	for _, f := range fields {
		declared, _ := f.(map[string]any)
		child, err := p.node(declared["type"], namespace)
		if err != nil {
			return err
		}
		child.annotateFromField(declared)
		n.children, n.names = append(n.children, child), append(n.names, []byte(object(declared).text("name")))
	}
	return nil
}

// annotate takes the type's meaning from its logical type or else, as Kafka Connect
// wrote before Avro had those, from connect.name and connect.parameters.
func (n *node) annotate(o object) {
	parameters, _ := o["connect.parameters"].(map[string]any)
	scale, scaled := o.integer("scale")
	if !scaled {
		scale, scaled = object(parameters).integer("scale")
	}
	n.scale = scale
	switch name := o.text("connect.name"); {
	case o.text("logicalType") != "":
		n.logical = o.text("logicalType")
	case name == logical.ConnectDecimal && !scaled: // its bytes are all that is known
	case name != "":
		n.logical = name
	}
	n.meaning = logical.Named(n.logical, n.scale)
}

// annotateFromField allows for a logical type that is written beside a field's type, as it often is by hand.
func (n *node) annotateFromField(declared object) {
	if n.kind == union {
		i := slices.IndexFunc(n.children, func(branch *node) bool { return branch.kind != null })
		if i < 0 {
			return
		}
		n = n.children[i]
	}
	if null < n.kind && n.kind <= stringKind && n.logical == "" && declared.text("logicalType") != "" {
		n.annotate(declared)
	}
}
