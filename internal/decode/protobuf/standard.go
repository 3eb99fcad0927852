package protobuf

import (
	"cmp"
	"fmt"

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

// standard tells apart the standard messages that stand for one value.
type standard uint8

const (
	timestamp standard = iota + 1
	date
	wrapper
	// jsonForm is read as Protobuf's JSON mapping writes it.
	jsonForm
)

var standards = map[protoreflect.FullName]standard{
	"google.protobuf.Timestamp": timestamp, "google.type.Date": date, "google.protobuf.Duration": jsonForm,
	"google.protobuf.Struct": jsonForm, "google.protobuf.Value": jsonForm, "google.protobuf.ListValue": jsonForm,
}

// connectNames are those of Debezium's structs, of which Kafka Connect's converter keeps only the last part.
var connectNames = map[protoreflect.Name]string{"Geography": logical.Geography, "VariableScaleDecimal": logical.VariableScaleDecimal}

// meaning is what a message's name says of it.
type meaning struct {
	standard standard
	logical  logical.Type
}

func meaningOf(d protoreflect.MessageDescriptor) meaning {
	if d.ParentFile().Path() == "google/protobuf/wrappers.proto" {
		return meaning{standard: wrapper}
	}
	return meaning{standards[d.FullName()], logical.Named(cmp.Or(connectNames[d.Name()], string(d.FullName())), 0)}
}

// apply makes one value of f's members, if they stand for one.
func (m *meaning) apply(f *field.Field) error {
	number := func(name string) int64 { return field.Find(f.Members, name).Value.Int() }
	switch m.standard {
	case timestamp:
		if instant, ok := logical.Instant(number("seconds"), number("nanos")); ok {
			f.Value, f.Members = instant, nil
		}
	case date:
		day := typing.InferString(fmt.Appendf(nil, "%04d-%02d-%02d", number("year"), number("month"), number("day")))
		if day.Kind() == schemas.Date && number("year") > 0 {
			f.Value, f.Members = day, nil
		}
	case wrapper:
		*f = field.Find(f.Members, "value")
	default:
		return m.logical.Apply(f)
	}
	return nil
}

// readJSONForm leaves a message to the library, which alone has the mapping.
func readJSONForm(f *field.Field, t *messageType, parts []occurrence, depth int) error {
	message := dynamicpb.NewMessage(t.descriptor)
	merge := proto.UnmarshalOptions{Merge: true, RecursionLimit: jsonscan.MaxDepth - depth + 1}
	for i := range parts {
		if err := merge.Unmarshal(parts[i].data, message); err != nil {
			return err
		}
	}
	json, err := protojson.Marshal(message)
	if err == nil {
		*f, err = field.ParseJSON(json)
	}
	return err
}
