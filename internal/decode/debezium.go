package decode

import (
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/logical"
	"github.com/shapeloom/shapeloom/internal/decode/registry"

	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// The attributes that a change event adds to its row, with the prefix that
// Debezium's own flattening transformation gives them.
var (
	operationName = []byte("__op")
	sourceName    = []byte("__source")
	changedName   = []byte("__source_ts")
)

// debeziumReader reads change events from the JSON converter or in Confluent's framing.
type debeziumReader struct {
	framedReader
	// A converter repeats the same long schema in every event.
	schemaText []byte
	schema     *connectSchema
}

func newDebeziumReader(format schemas.Format, options Options) (reader, error) {
	locator, err := newLocator(format)
	return &debeziumReader{framedReader: framedReader{options.codecs, locator}}, err
}

func (r *debeziumReader) read(ctx context.Context, record *schemas.Record, sink Sink) error {
	shape, err := r.shapeOf(ctx, record)
	return deliver(record, sink, shape, err)
}

func (r *debeziumReader) shapeOf(ctx context.Context, record *schemas.Record) (*schemas.Shape, error) {
	event, err := r.message(ctx, r.codecs.value(record))
	if err != nil {
		return nil, err
	}
	if !isChangeEvent(event) {
		// A transformation has already replaced the event with its row.
		return r.rowShape(event, false)
	}
	before, after := field.Find(event, "before"), field.Find(event, "after")
	row := after.AppendChildren(nil)
	switch {
	case after.IsObject():
	case !after.IsNull():
		return nil, errors.New(`the event's "after" is not a row`)
	case before.IsObject():
		row = before.AppendChildren(nil)
	case len(record.Key) > 0:
		// A key in some other format is still kept, in _key.
		row, err = r.message(ctx, r.codecs.key(record))
		if errors.Is(err, registry.ErrUnavailable) {
			return nil, err
		}
	}
	shape, err := r.rowShape(row, after.IsNull())
	if err == nil {
		r.addEnvelope(field.Find(event, "op"), field.Find(event, "source"))
	}
	return shape, err
}

var (
	origin     = geometry.AppendPoint(nil, 0, 0)
	unixMillis = logical.Counter("timestamp-millis")
)

func isChangeEvent(fields []field.Field) bool {
	operation, source := field.Find(fields, "op"), field.Find(fields, "source")
	return !operation.IsNull() && (field.Find(fields, "before").Name != nil || field.Find(fields, "after").Name != nil || source.IsObject())
}

func isConnectWrapper(fields []field.Field) bool {
	return len(fields) == 2 && field.Find(fields, "schema").Name != nil && field.Find(fields, "payload").Name != nil
}

var errDebezium = errors.New("the object is an event from Debezium or Kafka Connect: use --format debezium")

// isForDebezium reports whether an object that another format could not read is one for
// this format, which is for topics and not for files.
func isForDebezium(record *schemas.Record, fields []field.Field) bool {
	return !fromFile(record) && (isChangeEvent(fields) || isConnectWrapper(fields))
}

// rowShape is locator.shapeOf for a row of a table. A deleted one may have its key alone.
func (r *debeziumReader) rowShape(row []field.Field, deleted bool) (*schemas.Shape, error) {
	g, err := r.locator.locate(row)
	switch {
	case deleted && (errors.Is(err, errNoGeometry) || errors.Is(err, errNoField)):
	case errors.Is(err, errNoGeometry) && slices.ContainsFunc(row, func(f field.Field) bool { return f.IsNull() }):
		// The geometry's column may have any name, and nothing shows it while it is null.
	case err != nil:
		return nil, err
	case deleted && bytes.Equal(g.wkb, origin):
		// Debezium puts zeros in the NOT NULL columns that the database did not log.
		g = found{}
	}
	return r.locator.build(row, &g), nil
}

func (r *debeziumReader) addEnvelope(operation, source field.Field) {
	builder := &r.locator.builder
	builder.add(operationName, operation.Value)
	if changed := field.Find(r.locator.children(&source), "ts_ms").Value; changed.Kind() == schemas.Int {
		builder.add(changedName, unixMillis(changed.Int()))
	}
	source.Name = sourceName
	builder.addField(&source)
}

// message returns the fields of a key or a value. JSON never starts with a zero byte.
func (r *debeziumReader) message(ctx context.Context, p part) ([]field.Field, error) {
	if p.header != nil || bytes.HasPrefix(p.data, []byte{0}) {
		return r.codecs.decode(ctx, p)
	}
	// The scanner is a new one because the value's fields are still in use when the key is read.
	var s jsonscan.Scanner
	s.Reset(p.data, 0)
	fields := r.members(&s, p.data)
	s.End()
	if s.Err() != nil {
		return nil, s.Err()
	}
	if !isConnectWrapper(fields) {
		return fields, nil
	}
	schema, payload := field.Find(fields, "schema"), field.Find(fields, "payload")
	if !payload.IsObject() {
		return nil, errors.New(`the event's "payload" is not an object`)
	}
	if schema.IsNull() {
		return payload.AppendChildren(nil), nil
	}
	if !bytes.Equal(schema.Value.Data(), r.schemaText) || r.schema == nil {
		parsed, err := parseConnectSchema(schema.AppendJSON(nil))
		if err != nil {
			return nil, err
		}
		r.schemaText, r.schema = schema.AppendJSON(r.schemaText[:0]), parsed
	}
	payload, err := r.schema.apply(payload)
	return payload.AppendChildren(nil), err
}

// members is appendMembers, but steps over a schema that it has seen before.
func (r *debeziumReader) members(s *jsonscan.Scanner, data []byte) (fields []field.Field) {
	for more := s.Open('{'); more; more = s.More('}') {
		f := field.Field{Name: s.Name()}
		if s.Peek() == '{' && r.schema != nil && bytes.HasPrefix(data[s.Offset():], r.schemaText) {
			f.Value = schemas.JSONValue(data[s.Offset():][:len(r.schemaText)])
			s.Seek(s.Offset() + len(r.schemaText))
		} else {
			f.Value = field.ScanValue(s)
		}
		fields = append(fields, f)
		if len(fields) > MaxFields {
			s.Fail(errTooManyFields)
		}
	}
	return fields
}
