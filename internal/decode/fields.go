package decode

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"math"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// field is a named value of a message, in any format. An object is either JSON
// in value or, if it came with a schema, typed members.
type field struct {
	name    []byte
	value   schemas.Value
	members []field
}

var errTooManyFields = fmt.Errorf("the shape has more than %d fields", MaxFields)

func (f *field) isNull() bool { return f.value.Kind() == schemas.Null && f.members == nil }

func (f *field) isJSON(first byte) bool {
	return f.value.Kind() == schemas.JSON && f.value.Data()[0] == first
}

func (f *field) isObject() bool { return f.members != nil || f.isJSON('{') }

func (f *field) appendJSON(dst []byte) []byte {
	if f.members == nil {
		return f.value.AppendJSON(dst)
	}
	dst = append(dst, '{')
	for i := range f.members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = schemas.TextValue(f.members[i].name).AppendJSON(dst)
		dst = f.members[i].appendJSON(append(dst, ':'))
	}
	return append(dst, '}')
}

// appendChildren appends an object's members or an array's elements.
func (f *field) appendChildren(dst []field) []field {
	if !f.isJSON('{') && !f.isJSON('[') {
		return append(dst, f.members...)
	}
	var s jsonscan.Scanner
	s.Reset(f.value.Data(), 0)
	if f.isJSON('{') {
		return appendMembers(dst, &s)
	}
	for more := s.Open('['); more; more = s.More(']') {
		dst = append(dst, field{value: scanValue(&s)})
	}
	return dst
}

func arrayOf(elements []field) field {
	json := []byte{'['}
	for i := range elements {
		if i > 0 {
			json = append(json, ',')
		}
		json = elements[i].appendJSON(json)
	}
	return field{value: schemas.JSONValue(append(json, ']'))}
}

// member returns the first field with that name, or a null one.
func member(fields []field, name string) field {
	for i := range fields {
		if string(fields[i].name) == name {
			return fields[i]
		}
	}
	return field{}
}

// appendMembers reads a JSON object.
func appendMembers(dst []field, s *jsonscan.Scanner) []field {
	start := len(dst)
	for more := s.Open('{'); more; more = s.More('}') {
		if dst = append(dst, field{name: s.Name(), value: scanValue(s)}); len(dst)-start > MaxFields {
			s.Fail(errTooManyFields)
		}
	}
	return dst
}

// scanValue reads and types any JSON value. Objects and arrays keep their spacing.
func scanValue(s *jsonscan.Scanner) schemas.Value {
	first := s.Peek()
	if first == '"' {
		return typing.InferString(s.Text())
	}
	if f, ok := s.NonFinite(); ok {
		return schemas.FloatValue(f)
	}
	raw := s.Skip()
	switch {
	case first == 'n' || s.Err() != nil:
		return schemas.Value{}
	case first == 't' || first == 'f':
		return schemas.BoolValue(first == 't')
	case first == '{' || first == '[':
		return schemas.JSONValue(raw)
	default:
		return typing.InferNumber(raw)
	}
}

// nullIfNaN takes a NaN in JSON as pandas means it: a missing value, in a column of any type.
func nullIfNaN(v schemas.Value) schemas.Value {
	if v.Kind() == schemas.Float && math.IsNaN(v.Float()) {
		return schemas.Value{}
	}
	return v
}

// shapeBuilder gathers one shape after another in the same buffers.
type shapeBuilder struct {
	shape schemas.Shape
	wkb   []byte
	json  []byte
	// names spares a string for each name of each shape, and order the look-up,
	// when a shape has the same names as the one before.
	names  map[string]*attributeName
	order  []*attributeName
	serial uint64
}

type attributeName struct {
	text string
	// usedBy is the serial of the last shape with this name, which had it repeats more times.
	usedBy  uint64
	repeats int
}

func (b *shapeBuilder) reset() {
	if b.names == nil || len(b.names) > MaxFields {
		b.names, b.order = map[string]*attributeName{}, nil
	}
	b.serial++
	b.shape, b.json = schemas.Shape{Attributes: b.shape.Attributes[:0]}, b.json[:0]
}

// setGeometry takes WKB that was appended to b.wkb[:0]. None makes a null geometry.
func (b *shapeBuilder) setGeometry(wkb []byte) {
	if len(wkb) > 0 {
		b.wkb, b.shape.Geometry = wkb, wkb
	}
}

// add appends an attribute. A name that the shape already has gets _1, _2...
func (b *shapeBuilder) add(name []byte, value schemas.Value) {
	i := len(b.shape.Attributes)
	if i == len(b.order) {
		b.order = append(b.order, b.intern(name))
	} else if b.order[i].text != string(name) {
		b.order[i] = b.intern(name)
	}
	free := b.order[i]
	if taken := free; taken.usedBy == b.serial {
		_, taken.repeats = typing.Rename(taken.text, taken.repeats, func(name string) bool {
			free = b.intern([]byte(name))
			return free.usedBy == b.serial
		})
	}
	free.usedBy, free.repeats = b.serial, 0
	if value.Kind() == schemas.JSON {
		value = b.compact(value)
	}
	b.shape.Attributes = typing.AppendAttribute(b.shape.Attributes, free.text, value)
}

func (b *shapeBuilder) addField(f *field) {
	value := f.value
	if f.members != nil {
		start := len(b.json)
		b.json = f.appendJSON(b.json)
		value = schemas.JSONValue(b.json[start:])
	}
	b.add(f.name, value)
}

func (b *shapeBuilder) intern(name []byte) *attributeName {
	known := b.names[string(name)]
	if known == nil {
		known = &attributeName{text: string(name)}
		b.names[known.text] = known
	}
	return known
}

// compact drops the space between tokens, so that a value does not depend on how it was printed.
func (b *shapeBuilder) compact(value schemas.Value) schemas.Value {
	if !bytes.ContainsAny(value.Data(), " \t\r\n") {
		return value
	}
	start := len(b.json)
	// The scanner has checked the value, so this cannot fail.
	b.json, _ = jsontext.AppendFormat(b.json, value.Data(), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	return schemas.JSONValue(b.json[start:])
}
