package decode

import (
	"context"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode/avro"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/protobuf"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"
)

// codec reads the messages of one schema. It is safe for concurrent use.
type codec func(registry.Frame) (field.Field, error)

// codecKey has the registry's whole address, so that credentials that would be
// refused get nothing from the cache.
type codecKey struct {
	registry string
	id       registry.ID
}

// sharedCodecs outlive a Decoder, since one is made for each attempt.
var sharedCodecs, _ = lru.New[codecKey, codec](4096) // fails only on a size below 1

// codecs turns framed messages into fields.
type codecs struct {
	client registry.Client
	// known has the schemas that could not be had or used, too: the next attempt asks again.
	known map[registry.ID]codec
}

func newCodecs(options Options) codecs {
	return codecs{client: registry.Client{Address: options.Registry}}
}

// decode returns a framed message's fields. An error that is not registry.ErrUnavailable is the message's.
func (r *codecs) decode(ctx context.Context, header, data []byte) ([]field.Field, error) {
	f, err := registry.Unframe(header, data)
	if err != nil {
		return nil, err
	}
	read, err := r.codec(ctx, f.ID)
	if err != nil {
		return nil, err
	}
	message, err := read(f)
	switch {
	case err != nil:
		return nil, fmt.Errorf("schema %s: %w", f.ID, err)
	case len(message.Members) > MaxFields:
		return nil, errTooManyFields
	case message.Members != nil:
		return message.Members, nil
	case message.IsObject():
		return message.AppendChildren(nil), nil
	default:
		// A schema may be a bare string or bytes, which can only be the geometry.
		message.Name = []byte(typing.GeometryColumn)
		return []field.Field{message}, nil
	}
}

func (r *codecs) codec(ctx context.Context, id registry.ID) (codec, error) {
	if read, ok := r.known[id]; ok {
		return read, nil
	}
	key := codecKey{r.client.Address, id}
	read, ok := sharedCodecs.Get(key)
	if !ok {
		var err error
		switch read, err = r.compile(ctx, id); {
		case errors.Is(err, registry.ErrUnavailable):
			return nil, err
		case err != nil:
			read = func(registry.Frame) (field.Field, error) { return field.Field{}, err }
		default:
			sharedCodecs.Add(key, read)
		}
	}
	if r.known == nil {
		r.known = map[registry.ID]codec{}
	}
	r.known[id] = read
	return read, nil
}

func (r *codecs) compile(ctx context.Context, id registry.ID) (codec, error) {
	schema, err := r.client.Schema(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case schema.Type == sr.TypeJSON:
		return func(f registry.Frame) (field.Field, error) { return field.ParseJSON(f.Body) }, nil
	case schema.Type == sr.TypeProtobuf:
		return protobuf.Compile(context.WithoutCancel(ctx), schema)
	default:
		return avro.Compile(schema)
	}
}

// framedReader reads Avro and Protobuf in Confluent's framing.
type framedReader struct {
	codecs  codecs
	locator locator
}

func newFramedReader(format schemas.Format, options Options) (reader, error) {
	if options.Registry == "" {
		return nil, fmt.Errorf("the format %s needs a Schema Registry: give its URL with --registry", format.Name)
	}
	locator, err := newLocator(format)
	return &framedReader{newCodecs(options), locator}, err
}

func (r *framedReader) read(ctx context.Context, record *schemas.Record, sink Sink) error {
	fields, err := r.codecs.decode(ctx, record.Header(registry.ValueHeader), record.Value)
	var shape *schemas.Shape
	if err == nil {
		shape, err = r.locator.shapeOf(fields)
	}
	return deliver(record, sink, shape, err)
}

// deliver hands over a record's one shape, or rejects the record if err is its fault.
func deliver(record *schemas.Record, sink Sink, shape *schemas.Shape, err error) error {
	if errors.Is(err, registry.ErrUnavailable) {
		return err
	}
	why, err := offer(sink, shape, err)
	if why != nil {
		return rejectRecord(record, sink, why)
	}
	return err
}
