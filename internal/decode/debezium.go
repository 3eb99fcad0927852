package decode

import (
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
	return &debeziumReader{framedReader: framedReader{registry{address: options.Registry}, locator}}, err
}

func (r *debeziumReader) read(ctx context.Context, record *schemas.Record, sink Sink) error {
	shape, err := r.shapeOf(ctx, record)
	return deliver(record, sink, shape, err)
}

func (r *debeziumReader) shapeOf(ctx context.Context, record *schemas.Record) (*schemas.Shape, error) {
	event, err := r.message(ctx, record.Header(valueSchemaHeader), record.Value)
	if err != nil {
		return nil, err
	}
	operation, source := member(event, "op"), member(event, "source")
	before, after := member(event, "before"), member(event, "after")
	if operation.isNull() || before.name == nil && after.name == nil && !source.isObject() {
		// A transformation has already replaced the event with its row.
		return r.rowShape(event, false)
	}
	row := after.appendChildren(nil)
	switch {
	case after.isObject():
	case !after.isNull():
		return nil, errors.New(`the event's "after" is not a row`)
	case before.isObject():
		row = before.appendChildren(nil)
	case len(record.Key) > 0:
		// A key in some other format is still kept, in _key.
		row, err = r.message(ctx, record.Header(keySchemaHeader), record.Key)
		if errors.Is(err, ErrRegistry) && r.registry.address != "" {
			return nil, err
		}
	}
	shape, err := r.rowShape(row, after.isNull())
	if err == nil {
		r.addEnvelope(operation, source)
	}
	return shape, err
}

var origin = geometry.AppendPoint(nil, 0, 0)

// rowShape is locator.shapeOf for a row of a table. A deleted one may have its key alone.
func (r *debeziumReader) rowShape(row []field, deleted bool) (*schemas.Shape, error) {
	g, err := r.locator.locate(row)
	switch {
	case deleted && (errors.Is(err, errNoGeometry) || errors.Is(err, errNoField)):
	case errors.Is(err, errNoGeometry) && slices.ContainsFunc(row, func(f field) bool { return f.isNull() }):
		// The geometry's column may have any name, and nothing shows it while it is null.
	case err != nil:
		return nil, err
	case deleted && bytes.Equal(g.wkb, origin):
		// Debezium puts zeros in the NOT NULL columns that the database did not log.
		g = found{}
	}
	return r.locator.build(row, &g), nil
}

func (r *debeziumReader) addEnvelope(operation, source field) {
	builder := &r.locator.builder
	builder.add(operationName, operation.value)
	if changed := member(r.locator.children(&source), "ts_ms").value; changed.Kind() == schemas.Int {
		builder.add(changedName, countedTypes["timestamp-millis"].value(changed.Int()))
	}
	source.name = sourceName
	builder.addField(&source)
}

// message returns the fields of a key or a value. JSON never starts with a zero byte.
func (r *debeziumReader) message(ctx context.Context, header, data []byte) ([]field, error) {
	if header != nil || len(data) > 0 && data[0] == 0 {
		return r.registry.decode(ctx, header, data)
	}
	// The scanner is a new one because the value's fields are still in use when the key is read.
	var s jsonscan.Scanner
	s.Reset(data, 0)
	fields := r.members(&s, data)
	if s.End(); s.Err() != nil {
		return nil, s.Err()
	}
	schema, payload := member(fields, "schema"), member(fields, "payload")
	if len(fields) != 2 || schema.name == nil || payload.name == nil {
		return fields, nil
	}
	if !payload.isObject() {
		return nil, errors.New(`the event's "payload" is not an object`)
	}
	if schema.isNull() {
		return payload.appendChildren(nil), nil
	}
	if !bytes.Equal(schema.value.Data(), r.schemaText) || r.schema == nil {
		parsed, err := parseConnectSchema(schema.appendJSON(nil))
		if err != nil {
			return nil, err
		}
		r.schemaText, r.schema = schema.appendJSON(r.schemaText[:0]), parsed
	}
	payload, err := r.schema.apply(payload)
	return payload.appendChildren(nil), err
}

// members is appendMembers, but steps over a schema that it has seen before.
func (r *debeziumReader) members(s *jsonscan.Scanner, data []byte) (fields []field) {
	for more := s.Open('{'); more; more = s.More('}') {
		f := field{name: s.Name()}
		if s.Peek() == '{' && r.schema != nil && bytes.HasPrefix(data[s.Offset():], r.schemaText) {
			f.value = schemas.JSONValue(data[s.Offset():][:len(r.schemaText)])
			s.Seek(s.Offset() + len(r.schemaText))
		} else {
			f.value = scanValue(s)
		}
		if fields = append(fields, f); len(fields) > MaxFields {
			s.Fail(errTooManyFields)
		}
	}
	return fields
}
