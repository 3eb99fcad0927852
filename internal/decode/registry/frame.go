package registry

import (
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/shapeloom/shapeloom/internal/decode/field"
)

// The headers that hold a schema's GUID, where a serializer is set to leave the body bare.
const (
	KeyHeader   = "__key_schema_id"
	ValueHeader = "__value_schema_id"
)

// ID names a schema by its number or its GUID.
type ID struct {
	number int
	guid   string
}

func (id ID) String() string {
	if id.guid != "" {
		return id.guid
	}
	return strconv.Itoa(id.number)
}

// Frame is a message in Confluent's framing. Protobuf's message index follows
// the id, so it is in AfterID when the id is in a header, and else starts the body.
type Frame struct {
	ID            ID
	AfterID, Body []byte
	// Arena, which may be nil, is where the message's reader puts its fields.
	Arena *field.Arena
}

// Unframe finds the schema's id in header or, if that is nil, at the start of data.
func Unframe(header, data []byte) (f Frame, err error) {
	var framing sr.ConfluentHeader
	if header != nil {
		f.Body = data
		f.ID.number, f.ID.guid, f.AfterID, err = framing.DecodeIDOrGUID(header)
	} else {
		f.ID.number, f.Body, err = framing.DecodeID(data)
	}
	if err != nil {
		return f, errors.New("the record does not start with a zero byte and a schema id, as Confluent's serializers write")
	}
	return f, nil
}
