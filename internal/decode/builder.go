package decode

import (
	"bytes"
	"encoding/json/jsontext"
	"math"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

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
	if b.names == nil || len(b.names) > field.Max {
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

func (b *shapeBuilder) addField(f *field.Field) {
	value := f.Value
	if f.Members != nil {
		start := len(b.json)
		b.json = f.AppendJSON(b.json)
		value = schemas.JSONValue(b.json[start:])
	}
	b.add(f.Name, value)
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
	if !hasSpace(value.Data()) {
		return value
	}
	start := len(b.json)
	// The scanner has checked the value, so this cannot fail.
	b.json, _ = jsontext.AppendFormat(b.json, value.Data(), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	return schemas.JSONValue(b.json[start:])
}

// hasSpace makes four vector searches, which are faster than the one of bytes.ContainsAny.
func hasSpace(text []byte) bool {
	return bytes.IndexByte(text, ' ') >= 0 || bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\t') >= 0 || bytes.IndexByte(text, '\r') >= 0
}
