// Package protobuf reads Protobuf messages as fields. It knows nothing of geometries,
// and does not fetch schemas.
//
// It reads the encoding itself, because the library's dynamic messages allocate for each
// value. The tests hold it to what the library reads.
package protobuf

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
)

// Compile returns the reader of a schema's messages, which is safe for concurrent use.
// The fields that it returns refer to the message's bytes.
func Compile(schema registry.Schema) (func(registry.Frame) (field.Field, error), error) {
	file, err := link(schema)
	if err != nil {
		return nil, err
	}
	return compiler{}.declared(file.Messages()).read, nil
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (types messageTypes) read(f registry.Frame) (field.Field, error) {
	var t *messageType
	var err error
	if len(f.AfterID) > 0 {
		t, _, err = types.indexed(f.AfterID)
	} else {
		t, f.Body, err = types.indexed(f.Body)
	}
	if err != nil {
		return field.Field{}, err
	}
	r := readers.Get().(*reader)
	defer readers.Put(r)
	*r = reader{stack: append(r.stack[:0], occurrence{data: f.Body}), arena: f.Arena, budget: field.NewBudget(len(f.Body))}
	var message field.Field
	r.message(&message, t, r.stack, 1)
	return message, r.err
}

// indexed returns the type that the message index at the start of data picks.
func (types messageTypes) indexed(data []byte) (t *messageType, rest []byte, err error) {
	if len(data) > 0 && data[0] == 0 && len(types) > 0 { // the usual index, for which DecodeIndex allocates
		return types[0], data[1:], nil
	}
	var framing sr.ConfluentHeader
	index, rest, err := framing.DecodeIndex(data, jsonscan.MaxDepth)
	if err != nil {
		return nil, nil, errors.New("no Protobuf message index follows the schema id")
	}
	for _, i := range index {
		if i < 0 || i >= len(types) {
			return nil, nil, fmt.Errorf("there is no message at index %v", index)
		}
		t, types = types[i], types[i].nested
	}
	return t, rest, nil
}
