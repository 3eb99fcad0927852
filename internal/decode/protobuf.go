package decode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

func compileProtobuf(ctx context.Context, text string, imports []source) (codec, error) {
	const root = "registered-schema.proto"
	sources := slices.Concat([]source{{root, text}}, imports, builtInProtos)
	resolve := func(path string) (protocompile.SearchResult, error) {
		i := slices.IndexFunc(sources, func(s source) bool { return s.name == path })
		if i < 0 {
			return protocompile.SearchResult{}, fmt.Errorf("%s is not among the schema's references: %w", path, fs.ErrNotExist)
		}
		return protoSource(sources[i]), nil
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	files, err := compiler.Compile(ctx, root)
	if err != nil {
		return nil, err
	}
	return func(f frame) (field, error) { return readProtobuf(files[0], f) }, nil
}

// protoSource takes a schema as text or, as some clients register it, as a descriptor in base64.
func protoSource(s source) protocompile.SearchResult {
	file := new(descriptorpb.FileDescriptorProto)
	if raw, err := base64.StdEncoding.DecodeString(s.text); err == nil && proto.Unmarshal(raw, file) == nil {
		file.Name = &s.name
		setJSONNames(file.GetMessageType())
		return protocompile.SearchResult{Proto: file}
	}
	return protocompile.SearchResult{Source: strings.NewReader(s.text)}
}

// setJSONNames supplies what generated code leaves out and the compiler insists on.
func setJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, f := range message.GetField() {
			f.JsonName = f.Name
		}
		setJSONNames(message.GetNestedType())
	}
}

func readProtobuf(file protoreflect.FileDescriptor, f frame) (field, error) {
	var framing sr.ConfluentHeader
	var index []int
	var err error
	if len(f.afterID) > 0 {
		index, _, err = framing.DecodeIndex(f.afterID, jsonscan.MaxDepth)
	} else {
		index, f.body, err = framing.DecodeIndex(f.body, jsonscan.MaxDepth)
	}
	if err != nil {
		return field{}, errors.New("no Protobuf message index follows the schema id")
	}
	var descriptor protoreflect.MessageDescriptor
	choices := file.Messages()
	for _, i := range index {
		if descriptor = nthMessage(choices, i); descriptor == nil {
			return field{}, fmt.Errorf("there is no message at index %v", index)
		}
		choices = descriptor.Messages()
	}
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{RecursionLimit: jsonscan.MaxDepth}).Unmarshal(f.body, message); err != nil {
		return field{}, err
	}
	return protoMessage(message)
}

func nthMessage(messages protoreflect.MessageDescriptors, n int) protoreflect.MessageDescriptor {
	if n < 0 || n >= messages.Len() {
		return nil
	}
	return messages.Get(n)
}

func protoMessage(m protoreflect.Message) (field, error) {
	descriptors := m.Descriptor().Fields()
	members := make([]field, 0, descriptors.Len())
	for i := range descriptors.Len() {
		var f field
		d := descriptors.Get(i)
		// A field without presence that is left out holds its zero: a latitude of 0, say.
		if !d.HasPresence() || m.Has(d) {
			var err error
			if f, err = protoField(d, m.Get(d)); err != nil {
				return field{}, err
			}
		}
		f.name = []byte(d.Name())
		members = append(members, f)
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		return field{members: append(members, field{name: []byte("__unknown"), value: schemas.BytesValue(unknown)})}, nil
	}
	return wellKnownMessage(m, members)
}

// wellKnownMessage makes one value of the standard messages that stand for one.
func wellKnownMessage(m protoreflect.Message, members []field) (field, error) {
	number := func(name string) int64 { return member(members, name).value.Int() }
	switch name := string(m.Descriptor().FullName()); name {
	case "google.protobuf.Timestamp":
		if seconds := number("seconds"); seconds >= firstSecond && seconds < endSecond {
			return field{value: schemas.TimeValue(time.Unix(seconds, number("nanos")).UTC())}, nil
		}
	case "google.type.Date":
		date := typing.InferString(fmt.Appendf(nil, "%04d-%02d-%02d", number("year"), number("month"), number("day")))
		if date.Kind() == schemas.Date && number("year") > 0 {
			return field{value: date}, nil
		}
	case "google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.ListValue", "google.protobuf.Duration":
		json, err := protojson.Marshal(m.Interface())
		if err != nil {
			return field{}, err
		}
		return readFramedJSON(frame{body: json})
	default:
		if m.Descriptor().ParentFile().Path() == "google/protobuf/wrappers.proto" {
			return member(members, "value"), nil
		}
		return logicalField(name, 0, field{members: members})
	}
	return field{members: members}, nil
}

func protoField(d protoreflect.FieldDescriptor, v protoreflect.Value) (f field, err error) {
	switch {
	case d.IsList():
		elements := make([]field, v.List().Len())
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = protoValue(d, v.List().Get(i))
		}
		return arrayOf(elements), err
	case d.IsMap():
		f.members = []field{}
		for key, value := range v.Map().Range {
			entry, err := protoValue(d.MapValue(), value)
			_, keyErr := textField(key.String())
			if err = cmp.Or(err, keyErr); err != nil {
				return f, err
			}
			entry.name = []byte(key.String())
			f.members = append(f.members, entry)
		}
		slices.SortFunc(f.members, func(a, b field) int { return bytes.Compare(a.name, b.name) })
		return f, nil
	default:
		return protoValue(d, v)
	}
}

func protoValue(d protoreflect.FieldDescriptor, v protoreflect.Value) (f field, err error) {
	switch d.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return protoMessage(v.Message())
	case protoreflect.StringKind:
		return textField(v.String())
	case protoreflect.BytesKind:
		f.value = schemas.BytesValue(v.Bytes())
	case protoreflect.BoolKind:
		f.value = schemas.BoolValue(v.Bool())
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		f.value = schemas.FloatValue(v.Float())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		f.value = typing.InferNumber(strconv.AppendUint(nil, v.Uint(), 10))
	case protoreflect.EnumKind:
		if symbol := d.Enum().Values().ByNumber(v.Enum()); symbol != nil {
			f.value = schemas.StringValue(string(symbol.Name()))
		} else {
			f.value = schemas.StringValue(strconv.Itoa(int(v.Enum())))
		}
	default:
		f.value = schemas.IntValue(v.Int())
	}
	return f, nil
}
