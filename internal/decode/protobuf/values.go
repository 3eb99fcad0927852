package protobuf

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// message reads into f the message that parts make together.
func (r *reader) message(f *field.Field, t *messageType, parts []occurrence, depth int) {
	start := len(r.stack)
	found := r.push(t, parts, depth)
	hasUnknown := len(found) > 0 && found[len(found)-1].member == &t.unknown
	switch {
	case r.err != nil:
	case hasUnknown:
		f.Members = r.members(t, found, depth)
	case t.standard == jsonForm:
		r.fail(readJSONForm(f, t, parts, depth))
	default:
		f.Members = r.members(t, found, depth)
		r.fail(t.apply(f))
	}
	r.stack = r.stack[:start]
}

func (r *reader) members(t *messageType, found []occurrence, depth int) []field.Field {
	members := r.arena.Fields(len(t.members))
	for i := 0; i < len(members) && r.err == nil; i++ {
		f, m := &members[i], &t.members[i]
		var own []occurrence
		own, found = cut(found, m)
		switch {
		case m.isList:
			f.Value = r.list(m, own, depth)
		case m.isMap:
			f.Members = r.entries(m.message, own, depth+1)
		case len(own) > 0 || !m.hasPresence: // without presence, what is left out is zero: a latitude of 0, say
			r.value(f, m, own, depth)
		case m.required:
			r.fail(fmt.Errorf("required field %s not set", m.descriptor.FullName()))
		}
		f.Name = m.name
		r.fail(r.budget.Spend(f))
	}
	if len(found) == 0 {
		return members
	}
	unknown := r.arena.Buffer(64)
	for i := range found {
		unknown = append(unknown, found[i].data...)
	}
	all := append(r.arena.Fields(len(members) + 1)[:0], members...)
	return append(all, field.Field{Name: t.unknown.name, Value: schemas.BytesValue(unknown)})
}

func (r *reader) list(m *member, own []occurrence, depth int) schemas.Value {
	elements := r.arena.Array()
	for i := 0; i < len(own) && r.err == nil; i++ {
		var element field.Field
		r.value(&element, m, own[i:i+1], depth)
		r.fail(r.budget.Spend(&element))
		elements.Add(element)
	}
	return elements.Value()
}

// entries returns a map's entries in the order of their keys. Of a key that repeats, the last value holds.
func (r *reader) entries(t *messageType, own []occurrence, depth int) []field.Field {
	type entry struct {
		key   []byte
		value []occurrence
	}
	key, value := &t.members[0], &t.members[1]
	sorted := make([]entry, 0, 8)
	for i := range own {
		keys, rest := cut(r.push(t, own[i:i+1], depth), key)
		values, _ := cut(rest, value)
		text := r.scalar(key, keys).AppendText(r.arena.Buffer(24))
		if key.kind == protoreflect.StringKind && len(keys) > 0 {
			text = keys[len(keys)-1].data // as it is spelled, also if it is a time
		}
		sorted = append(sorted, entry{text, values})
	}
	slices.SortStableFunc(sorted, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	entries := r.arena.Fields(len(sorted))[:0]
	for i, e := range sorted {
		if i+1 < len(sorted) && bytes.Equal(e.key, sorted[i+1].key) {
			r.check(e.value, depth)
			continue
		}
		entries = entries[:len(entries)+1]
		f := &entries[len(entries)-1]
		r.value(f, value, e.value, depth)
		r.fail(r.budget.Spend(f))
		f.Name = e.key
	}
	return entries
}

// value reads into f the one value that occurrences of m make.
func (r *reader) value(f *field.Field, m *member, own []occurrence, depth int) {
	if m.message != nil {
		r.message(f, m.message, own, depth+1)
	} else {
		f.Value = r.scalar(m, own)
	}
}

// absent is the value of a scalar that is left out.
var absent = occurrence{data: []byte{}}

func (r *reader) scalar(m *member, own []occurrence) schemas.Value {
	o := &absent
	if len(own) > 0 {
		o = &own[len(own)-1]
	}
	switch m.kind {
	case protoreflect.StringKind:
		if !m.strict && !utf8.Valid(o.data) {
			r.fail(jsonscan.ErrNotUTF8)
		}
		return typing.InferString(o.data)
	case protoreflect.BytesKind:
		return schemas.BytesValue(o.data)
	case protoreflect.BoolKind:
		return schemas.BoolValue(o.bits != 0)
	case protoreflect.FloatKind:
		return schemas.FloatValue(float64(math.Float32frombits(uint32(o.bits))))
	case protoreflect.DoubleKind:
		return schemas.FloatValue(math.Float64frombits(o.bits))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return schemas.IntValue(int64(int32(o.bits)))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return schemas.IntValue(int64(uint32(o.bits)))
	case protoreflect.Sint32Kind:
		return schemas.IntValue(protowire.DecodeZigZag(uint64(uint32(o.bits))))
	case protoreflect.Sint64Kind:
		return schemas.IntValue(protowire.DecodeZigZag(o.bits))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if o.bits > math.MaxInt64 {
			return typing.InferNumber(strconv.AppendUint(r.arena.Buffer(20), o.bits, 10))
		}
	case protoreflect.EnumKind:
		symbol, ok := m.symbols[protoreflect.EnumNumber(o.bits)]
		if !ok {
			symbol = strconv.AppendInt(r.arena.Buffer(11), int64(int32(o.bits)), 10)
		}
		return schemas.TextValue(symbol)
	}
	return schemas.IntValue(int64(o.bits))
}
