package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// messageType has what reading needs of a message's descriptor, which is slow to ask.
type messageType struct {
	descriptor protoreflect.MessageDescriptor
	members    []member
	// unknown stands for all the fields that the schema lacks, and comes after the members.
	unknown member
	nested  messageTypes
	meaning
}

// messageTypes are those that a file or a message declares, in order.
type messageTypes []*messageType

// member is a field of a messageType.
type member struct {
	descriptor protoreflect.FieldDescriptor
	name       []byte
	number     protowire.Number
	kind       protoreflect.Kind
	wire       protowire.Type
	// position orders the members. Those of a oneof, which are declared together, share one.
	position int
	message  *messageType
	symbols  map[protoreflect.EnumNumber][]byte

	isList, isMap, hasPresence, required bool
	// strict marks a string that must be UTF-8 even if a later one replaces it.
	strict bool
}

// member returns the one with that number, or nil.
func (t *messageType) member(number protowire.Number) *member {
	if i := int(number) - 1; i < len(t.members) && t.members[i].number == number {
		return &t.members[i]
	}
	if d := t.descriptor.Fields().ByNumber(number); d != nil {
		return &t.members[d.Index()]
	}
	return nil
}

// compiler has the types that it has begun, since they may refer to each other.
type compiler map[protoreflect.FullName]*messageType

func (c compiler) declared(descriptors protoreflect.MessageDescriptors) messageTypes {
	types := make(messageTypes, descriptors.Len())
	for i := range types {
		types[i] = c.message(descriptors.Get(i))
	}
	return types
}

func (c compiler) message(d protoreflect.MessageDescriptor) *messageType {
	if t := c[d.FullName()]; t != nil {
		return t
	}
	t := &messageType{descriptor: d, members: make([]member, d.Fields().Len()), meaning: meaningOf(d)}
	c[d.FullName()] = t
	for i := range t.members {
		t.members[i] = c.member(d.Fields().Get(i))
	}
	t.unknown = member{name: []byte("__unknown"), position: len(t.members)}
	t.nested = c.declared(d.Messages())
	return t
}

func (c compiler) member(d protoreflect.FieldDescriptor) member {
	m := member{
		descriptor: d, name: []byte(d.Name()), number: d.Number(), kind: d.Kind(), wire: wireType(d.Kind()), position: d.Index(),
		isList: d.IsList(), isMap: d.IsMap(), hasPresence: d.HasPresence(), required: d.Cardinality() == protoreflect.Required,
	}
	if oneof := d.ContainingOneof(); oneof != nil {
		m.position = oneof.Fields().Get(0).Index()
	}
	switch m.kind {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		m.message = c.message(d.Message())
	case protoreflect.StringKind:
		// Only this method tells what the syntax, or an edition's features, ask for.
		validated, ok := d.(interface{ EnforceUTF8() bool })
		m.strict = ok && validated.EnforceUTF8()
	case protoreflect.EnumKind:
		values := d.Enum().Values()
		m.symbols = map[protoreflect.EnumNumber][]byte{}
		for i := values.Len() - 1; i >= 0; i-- { // so that the first of aliases holds
			m.symbols[values.Get(i).Number()] = []byte(values.Get(i).Name())
		}
	}
	return m
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}
