package decode

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// The headers that hold a schema's GUID, where a serializer is set to leave the body bare.
const (
	keySchemaHeader   = "__key_schema_id"
	valueSchemaHeader = "__value_schema_id"
)

// ErrRegistry marks a failure to ask the Schema Registry. The record is not at
// fault, and must be tried again.
var ErrRegistry = errors.New("schema registry")

// schemaID names a schema by its number or its GUID.
type schemaID struct {
	number int
	guid   string
}

func (id schemaID) String() string {
	if id.guid != "" {
		return id.guid
	}
	return strconv.Itoa(id.number)
}

// frame is a message in Confluent's framing. Protobuf's message index follows
// the id, so it is in afterID when the id is in a header, and else starts the body.
type frame struct {
	id            schemaID
	afterID, body []byte
}

func unframe(header, data []byte) (f frame, err error) {
	var framing sr.ConfluentHeader
	if header != nil {
		f.body = data
		f.id.number, f.id.guid, f.afterID, err = framing.DecodeIDOrGUID(header)
	} else {
		f.id.number, f.body, err = framing.DecodeID(data)
	}
	if err != nil {
		return f, errors.New("the record does not start with a zero byte and a schema id, as Confluent's serializers write")
	}
	return f, nil
}

// codec reads the messages of one schema. It is safe for concurrent use.
type codec func(frame) (field, error)

// codecKey has the registry's whole address, so that credentials that would be
// refused get nothing from the cache.
type codecKey struct {
	registry string
	id       schemaID
}

// codecs outlive a Decoder, since one is made for each attempt.
var codecs, _ = lru.New[codecKey, codec](4096) // fails only on a size below 1

// registry turns framed messages into fields.
type registry struct {
	address string
	client  *sr.Client
	// known has the schemas that could not be had or used, too: the next attempt asks again.
	known map[schemaID]codec
}

// decode returns a framed message's fields. An error that is not ErrRegistry is the message's.
func (r *registry) decode(ctx context.Context, header, data []byte) ([]field, error) {
	f, err := unframe(header, data)
	if err != nil {
		return nil, err
	}
	read, err := r.codec(ctx, f.id)
	if err != nil {
		return nil, err
	}
	message, err := read(f)
	switch {
	case err != nil:
		return nil, fmt.Errorf("schema %s: %w", f.id, err)
	case len(message.members) > MaxFields:
		return nil, errTooManyFields
	case message.members != nil:
		return message.members, nil
	case message.isObject():
		return message.appendChildren(nil), nil
	default:
		// A schema may be a bare string or bytes, which can only be the geometry.
		message.name = []byte(typing.GeometryColumn)
		return []field{message}, nil
	}
}

func (r *registry) codec(ctx context.Context, id schemaID) (codec, error) {
	if read, ok := r.known[id]; ok {
		return read, nil
	}
	key := codecKey{r.address, id}
	read, ok := codecs.Get(key)
	if !ok {
		var err error
		switch read, err = r.compile(ctx, id); {
		case errors.Is(err, ErrRegistry):
			return nil, err
		case err != nil:
			read = func(frame) (field, error) { return field{}, err }
		default:
			codecs.Add(key, read)
		}
	}
	if r.known == nil {
		r.known = map[schemaID]codec{}
	}
	r.known[id] = read
	return read, nil
}

// source is a schema's text, under the name by which others refer to it.
type source struct{ name, text string }

func (r *registry) compile(ctx context.Context, id schemaID) (codec, error) {
	schema, err := r.fetch(ctx, id)
	if err != nil {
		return nil, err
	}
	if schema.Type == sr.TypeJSON {
		return readFramedJSON, nil
	}
	imports, err := r.appendImports(ctx, nil, schema, map[sr.SchemaReference]bool{})
	if err != nil {
		return nil, err
	}
	if schema.Type == sr.TypeProtobuf {
		return compileProtobuf(context.WithoutCancel(ctx), schema.Schema, imports)
	}
	return compileAvro(schema.Schema, imports)
}

func (r *registry) fetch(ctx context.Context, id schemaID) (schema sr.Schema, err error) {
	if r.client == nil {
		if r.client, err = newRegistryClient(r.address); err != nil {
			return schema, fmt.Errorf("%w: %w", ErrRegistry, err)
		}
	}
	if id.guid == "" {
		schema, err = r.client.SchemaByID(ctx, id.number)
	} else {
		var found sr.SubjectSchema
		found, err = r.client.SchemaByGUID(ctx, id.guid)
		schema = found.Schema
	}
	if err == nil && schema.Schema == "" {
		err = errors.New("its answer holds no schema")
	}
	return schema, registryError(err)
}

// appendImports appends the schemas that schema refers to, each after its own.
func (r *registry) appendImports(ctx context.Context, dst []source, schema sr.Schema, seen map[sr.SchemaReference]bool) ([]source, error) {
	for _, reference := range schema.References {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		imported, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return nil, registryError(err)
		}
		if dst, err = r.appendImports(ctx, dst, imported.Schema, seen); err != nil {
			return nil, err
		}
		dst = append(dst, source{reference.Name, imported.Schema.Schema})
	}
	return dst, nil
}

// registryError blames the record only when the registry itself says that it has
// no such schema. It leaves out the body of an answer, which may repeat the request.
func registryError(err error) error {
	var response *sr.ResponseError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &response):
		return fmt.Errorf("%w: %w", ErrRegistry, err)
	case response.StatusCode == http.StatusNotFound && response.ErrorCode >= 40401 && response.ErrorCode <= 40403:
		return errors.New("the registry has no such schema, or lacks one that it refers to")
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w: %s refused the credentials (status %d): give them as https://USER:PASSWORD@HOST",
			ErrRegistry, response.URL, response.StatusCode)
	default:
		return fmt.Errorf("%w: %s answered with status %d", ErrRegistry, response.URL, response.StatusCode)
	}
}

// CutCredentials splits a registry's address into its URLs and its USER:PASSWORD.
// It does so before anything parses them: errors quote URLs, and secrets often hold a slash.
func CutCredentials(address string) (urls, credentials string, err error) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 {
		return address, "", nil
	}
	scheme, credentials, ok := strings.Cut(address[:at], "://")
	if !ok || strings.Contains(credentials, "://") {
		return "", "", errors.New("give credentials once, as https://USER:PASSWORD@HOST,https://OTHERHOST")
	}
	return scheme + "://" + address[at+1:], credentials, nil
}

// newRegistryClient takes URLs separated by commas.
func newRegistryClient(address string) (*sr.Client, error) {
	if address == "" {
		return nil, errors.New("the records need one: give its URL with --registry")
	}
	address, credentials, err := CutCredentials(address)
	if err != nil {
		return nil, err
	}
	var options []sr.ClientOpt
	if user, password, _ := strings.Cut(credentials, ":"); credentials != "" {
		options = append(options, sr.BasicAuth(unescaped(user), unescaped(password)))
	}
	urls := strings.Split(address, ",")
	for i := range urls {
		urls[i] = strings.TrimRight(strings.TrimSpace(urls[i]), "/")
	}
	return sr.NewClient(append(options, sr.URLs(urls...))...)
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// framedReader reads Avro and Protobuf in Confluent's framing.
type framedReader struct {
	registry registry
	locator  locator
}

func newFramedReader(format schemas.Format, options Options) (reader, error) {
	if options.Registry == "" {
		return nil, fmt.Errorf("the format %s needs a Schema Registry: give its URL with --registry", format.Name)
	}
	locator, err := newLocator(format)
	return &framedReader{registry{address: options.Registry}, locator}, err
}

func (r *framedReader) read(ctx context.Context, record *schemas.Record, sink Sink) error {
	fields, err := r.registry.decode(ctx, record.Header(valueSchemaHeader), record.Value)
	var shape *schemas.Shape
	if err == nil {
		shape, err = r.locator.shapeOf(fields)
	}
	return deliver(record, sink, shape, err)
}

// deliver hands over a record's one shape, or rejects the record if err is its fault.
func deliver(record *schemas.Record, sink Sink, shape *schemas.Shape, err error) error {
	if errors.Is(err, ErrRegistry) {
		return err
	}
	why, err := offer(sink, shape, err)
	if why != nil {
		return rejectRecord(record, sink, why)
	}
	return err
}
