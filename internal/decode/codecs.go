package decode

import (
	"context"
	"errors"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/shapeloom/shapeloom/internal/decode/avro"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/protobuf"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// codec reads the messages of one schema. It is safe for concurrent use.
type codec func(registry.Frame) (field.Field, error)

// codecKey has the registry's whole address, so that credentials that would be
// refused get nothing from the cache.
type codecKey struct {
	registry, subject string
	id                registry.ID
}

const maxCodecs = 4096

// usualFields is the room to make for an object whose size is not known yet.
const usualFields = 16

// sharedCodecs outlive a Decoder, since one is made for each attempt.
var sharedCodecs, _ = lru.New[codecKey, codec](maxCodecs) // fails only on a size below 1

// codecs turns one Decoder's framed messages into fields.
type codecs struct {
	client registry.Client
	// The subjects that Confluent's serializers give a topic's schemas, if the topic is known.
	keySubject, valueSubject string
	// known has the schemas that could not be had or used, too: the next attempt asks again.
	known map[knownKey]lookup
	// last is the entry of known that was used last: a topic's records nearly all have one schema.
	lastKey knownKey
	last    lookup
	// arena holds the fields of one record. Its reader resets it.
	arena field.Arena
}

// lookup is a schema's codec, or why it has none.
type lookup struct {
	read codec
	err  error
}

type knownKey struct {
	subject string
	id      registry.ID
}

func newCodecs(options Options) *codecs {
	c := &codecs{client: registry.Client{Address: options.Registry}, known: map[knownKey]lookup{}}
	if options.Topic != "" {
		c.keySubject, c.valueSubject = options.Topic+"-key", options.Topic+"-value"
	}
	return c
}

// part is a record's key or its value.
type part struct {
	subject      string
	header, data []byte
}

func (c *codecs) key(record *schemas.Record) part {
	return part{c.keySubject, record.Header(registry.KeyHeader), record.Key}
}

func (c *codecs) value(record *schemas.Record) part {
	return part{c.valueSubject, record.Header(registry.ValueHeader), record.Value}
}

// decode returns a framed message's fields. An error that is not registry.ErrUnavailable is the message's.
func (c *codecs) decode(ctx context.Context, p part) ([]field.Field, error) {
	frame, err := registry.Unframe(p.header, p.data)
	if err != nil {
		return nil, err
	}
	frame.Arena = &c.arena
	message, err := c.read(ctx, p.subject, frame)
	switch {
	case err != nil:
		return nil, fmt.Errorf("schema %s: %w", frame.ID, err)
	case message.Members != nil:
		return message.Members, nil
	case message.IsObject():
		return message.AppendChildren(c.arena.Fields(usualFields)[:0]), nil
	default:
		// A schema may be a bare string or bytes, which can only be the geometry.
		message.Name = []byte(typing.GeometryColumn)
		return append(c.arena.Fields(1)[:0], message), nil
	}
}

func (c *codecs) read(ctx context.Context, subject string, frame registry.Frame) (message field.Field, err error) {
	// The Protobuf library panics on some schemas, such as one with its own google.protobuf.Struct.
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("it cannot be used: %v", panicked)
		}
	}()
	read, err := c.codec(ctx, knownKey{subject, frame.ID})
	if err != nil {
		return message, err
	}
	return read(frame)
}

func (c *codecs) codec(ctx context.Context, key knownKey) (codec, error) {
	if key == c.lastKey && c.last.read != nil {
		return c.last.read, nil
	}
	if found, ok := c.known[key]; ok {
		c.lastKey, c.last = key, found
		return found.read, found.err
	}
	found := c.load(ctx, codecKey{c.client.Address, key.subject, key.id})
	if errors.Is(found.err, registry.ErrUnavailable) {
		return nil, found.err
	}
	if len(c.known) == maxCodecs { // every record may have another unknown id
		clear(c.known)
	}
	c.known[key] = found
	return found.read, found.err
}

func (c *codecs) load(ctx context.Context, key codecKey) lookup {
	if read, ok := sharedCodecs.Get(key); ok {
		return lookup{read: read}
	}
	read, err := c.compile(ctx, key)
	if err == nil {
		sharedCodecs.Add(key, read)
	}
	return lookup{read, err}
}

func (c *codecs) compile(ctx context.Context, key codecKey) (codec, error) {
	schema, err := c.client.Schema(ctx, key.id, key.subject)
	if err != nil {
		return nil, err
	}
	switch schema.Type {
	case "AVRO":
		return avro.Compile(schema)
	case "PROTOBUF":
		return protobuf.Compile(schema)
	case "JSON":
		return func(f registry.Frame) (field.Field, error) { return field.ParseJSON(f.Body) }, nil
	default:
		return nil, fmt.Errorf("its type is %.40q, and not Avro, Protobuf or JSON Schema", schema.Type)
	}
}
