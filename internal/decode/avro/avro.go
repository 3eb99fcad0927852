// Package avro reads Avro messages as fields, with the schema that wrote them. It knows
// nothing of geometries, and does not fetch schemas.
//
// It reads the encoding itself, because a general library sizes an array by the count
// that it claims, at each level, and refuses schemas for faults that do not affect reading.
package avro

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

const maxDepth = 1000

var (
	errShort = errors.New("the Avro message ends early, or another schema wrote it")
	errDeep  = fmt.Errorf("the Avro message nests more than %d deep", maxDepth)
)

// Compile returns the reader of a schema's messages, which is safe for concurrent use.
// The fields that it returns refer to the message's bytes.
func Compile(schema registry.Schema) (func(registry.Frame) (field.Field, error), error) {
	p := parser{named: map[string]*node{}, defined: map[*node]bool{}}
	for _, imported := range schema.Imports {
		if _, err := p.parse(imported.Text); err != nil {
			return nil, fmt.Errorf("reference %.80q: %w", imported.Name, err)
		}
	}
	root, err := p.parse(schema.Text)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.named)) {
		if !p.defined[p.named[name]] {
			return nil, fmt.Errorf("neither it nor its references define the type %.80q", name)
		}
	}
	return root.read, nil
}

func (n *node) read(frame registry.Frame) (field.Field, error) {
	if n.kind == bytesKind {
		// Confluent's serializers write such a message with no length before it.
		return field.Field{Value: schemas.BytesValue(frame.Body)}, nil
	}
	r := reader{rest: frame.Body, arena: frame.Arena, budget: field.NewBudget(len(frame.Body))}
	var message field.Field
	r.field(&message, n, 0)
	if len(r.rest) > 0 {
		r.fail(errors.New("bytes follow the end of the Avro message"))
	}
	return message, r.err
}

// reader reads one message. After its first error it has no more bytes, and reads zeros.
type reader struct {
	rest   []byte
	arena  *field.Arena
	budget field.Budget
	err    error
}

func (r *reader) fail(err error) {
	if err != nil {
		r.err, r.rest = cmp.Or(r.err, err), nil
	}
}

// take returns the next n bytes or, after an error, enough zeros for any number.
func (r *reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.fail(errShort)
		return make([]byte, 8)
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) long() int64 {
	value, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail(errShort)
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func (r *reader) text() []byte {
	text := r.take(r.long())
	if !utf8.Valid(text) {
		r.fail(jsonscan.ErrNotUTF8)
	}
	return text
}

// choice reads the position of a union's branch or an enum's symbol.
func (r *reader) choice(choices int) (int64, bool) {
	i := r.long()
	if i < 0 || i >= int64(choices) {
		r.fail(fmt.Errorf("the Avro message picks number %d of a union or an enum of %d", i, choices))
	}
	return i, r.err == nil
}

// field reads a value into f, which has only its name.
func (r *reader) field(f *field.Field, n *node, depth int) {
	if depth > maxDepth {
		r.fail(errDeep)
	}
	if r.err != nil {
		return
	}
	switch n.kind {
	case union:
		if i, ok := r.choice(len(n.children)); ok {
			r.field(f, n.children[i], depth+1)
		}
		return
	case record:
		f.Members = r.arena.Fields(len(n.children))
		for i := range f.Members {
			f.Members[i].Name = n.names[i]
			r.field(&f.Members[i], n.children[i], depth+1)
		}
	case array:
		f.Value = r.elements(n.children[0], depth+1)
	case mapKind:
		f.Members = r.entries(n.children[0], depth+1)
	default:
		f.Value = r.scalar(n)
	}
	r.fail(r.budget.Spend(f))
	if n.meaning.Known() && r.err == nil {
		r.fail(n.meaning.Apply(f))
	}
}

func (r *reader) elements(items *node, depth int) schemas.Value {
	elements := r.arena.Array()
	r.blocks(func() {
		var element field.Field
		r.field(&element, items, depth)
		elements.Add(element)
	})
	return elements.Value()
}

// blocks calls item for each of an array's or a map's items. It allocates nothing
// for a count, which may be a lie.
func (r *reader) blocks(item func()) {
	for count := r.long(); count != 0; count = r.long() {
		if count < 0 {
			count = -count
			r.long() // the block's size
		}
		for ; count > 0 && r.err == nil; count-- {
			item()
		}
	}
}

// entries returns a map's entries in the order of their keys.
func (r *reader) entries(values *node, depth int) []field.Field {
	entries := r.arena.Fields(8)[:0]
	r.blocks(func() {
		entries = append(entries, field.Field{Name: r.text()})
		r.field(&entries[len(entries)-1], values, depth)
	})
	// Of a key that repeats, the last value holds.
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b field.Field) int { return bytes.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b field.Field) bool { return bytes.Equal(a.Name, b.Name) })
}

func (r *reader) scalar(n *node) schemas.Value {
	switch n.kind {
	case boolean:
		return schemas.BoolValue(r.take(1)[0] != 0)
	case int32Kind, int64Kind:
		value := r.long()
		if n.kind == int32Kind && value != int64(int32(value)) {
			r.fail(errors.New("an Avro int has more than 32 bits"))
		}
		return schemas.IntValue(value)
	case float32Kind:
		return schemas.FloatValue(float64(math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))))
	case float64Kind:
		return schemas.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))))
	case bytesKind:
		return schemas.BytesValue(r.take(r.long()))
	case fixed:
		return schemas.BytesValue(r.take(n.size))
	case stringKind:
		return typing.InferString(r.text())
	case enum:
		if i, ok := r.choice(len(n.names)); ok {
			return schemas.TextValue(n.names[i])
		}
	}
	return schemas.Value{}
}
