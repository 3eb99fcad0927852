package protobuf

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/logical"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// reference leaves the encoding to Google's library.
func reference(descriptor protoreflect.MessageDescriptor, body []byte) (field.Field, error) {
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{RecursionLimit: jsonscan.MaxDepth}).Unmarshal(body, message); err != nil {
		return field.Field{}, err
	}
	c := converter{field.NewBudget(len(body))}
	return c.message(message)
}

// converter makes fields of one message.
type converter struct{ budget field.Budget }

func (c *converter) message(m protoreflect.Message) (field.Field, error) {
	descriptors := m.Descriptor().Fields()
	members := make([]field.Field, 0, descriptors.Len())
	for i := range descriptors.Len() {
		var f field.Field
		d := descriptors.Get(i)
		// A field without presence that is left out holds its zero: a latitude of 0, say.
		if !d.HasPresence() || m.Has(d) {
			var err error
			f, err = c.field(d, m.Get(d))
			if err != nil {
				return field.Field{}, err
			}
		}
		f.Name = []byte(d.Name())
		if err := c.budget.Spend(&f); err != nil {
			return field.Field{}, err
		}
		members = append(members, f)
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		return field.Field{Members: append(members, field.Field{Name: []byte("__unknown"), Value: schemas.BytesValue(unknown)})}, nil
	}
	return wellKnownMessage(m, members)
}

// wellKnownMessage makes one value of the standard messages that stand for one.
func wellKnownMessage(m protoreflect.Message, members []field.Field) (field.Field, error) {
	number := func(name string) int64 { return field.Find(members, name).Value.Int() }
	switch name := string(m.Descriptor().FullName()); name {
	case "google.protobuf.Timestamp":
		if instant, ok := logical.Instant(number("seconds"), number("nanos")); ok {
			return field.Field{Value: instant}, nil
		}
	case "google.type.Date":
		date := typing.InferString(fmt.Appendf(nil, "%04d-%02d-%02d", number("year"), number("month"), number("day")))
		if date.Kind() == schemas.Date && number("year") > 0 {
			return field.Field{Value: date}, nil
		}
	case "google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.ListValue", "google.protobuf.Duration":
		json, err := protojson.Marshal(m.Interface())
		if err != nil {
			return field.Field{}, err
		}
		return field.ParseJSON(json)
	default:
		if m.Descriptor().ParentFile().Path() == "google/protobuf/wrappers.proto" {
			return field.Find(members, "value"), nil
		}
		if connectName, ok := connectNames[m.Descriptor().Name()]; ok {
			name = connectName
		}
		f, meaning := field.Field{Members: members}, logical.Named(name, 0)
		err := meaning.Apply(&f)
		return f, err
	}
	return field.Field{Members: members}, nil
}

func (c *converter) field(d protoreflect.FieldDescriptor, v protoreflect.Value) (f field.Field, err error) {
	switch {
	case d.IsList():
		var elements field.Array
		for i := range v.List().Len() {
			element, err := c.value(d, v.List().Get(i))
			if err := cmp.Or(err, c.budget.Spend(&element)); err != nil {
				return f, err
			}
			elements.Add(element)
		}
		return field.Field{Value: elements.Value()}, nil
	case d.IsMap():
		f.Members = []field.Field{}
		for key, value := range v.Map().Range {
			entry, err := c.value(d.MapValue(), value)
			_, keyErr := textField(key.String())
			if err := cmp.Or(err, keyErr, c.budget.Spend(&entry)); err != nil {
				return f, err
			}
			entry.Name = []byte(key.String())
			f.Members = append(f.Members, entry)
		}
		slices.SortFunc(f.Members, func(a, b field.Field) int { return bytes.Compare(a.Name, b.Name) })
		return f, nil
	default:
		return c.value(d, v)
	}
}

func (c *converter) value(d protoreflect.FieldDescriptor, v protoreflect.Value) (f field.Field, err error) {
	switch d.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return c.message(v.Message())
	case protoreflect.StringKind:
		return textField(v.String())
	case protoreflect.BytesKind:
		f.Value = schemas.BytesValue(v.Bytes())
	case protoreflect.BoolKind:
		f.Value = schemas.BoolValue(v.Bool())
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		f.Value = schemas.FloatValue(v.Float())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		f.Value = typing.InferNumber(strconv.AppendUint(nil, v.Uint(), 10))
	case protoreflect.EnumKind:
		if symbol := d.Enum().Values().ByNumber(v.Enum()); symbol != nil {
			f.Value = schemas.StringValue(string(symbol.Name()))
		} else {
			f.Value = schemas.StringValue(strconv.Itoa(int(v.Enum())))
		}
	default:
		f.Value = schemas.IntValue(v.Int())
	}
	return f, nil
}

func textField(text string) (field.Field, error) {
	if !utf8.ValidString(text) {
		return field.Field{}, jsonscan.ErrNotUTF8
	}
	return field.Field{Value: typing.InferString([]byte(text))}, nil
}
