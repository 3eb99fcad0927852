package decode

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/logical"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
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
	// The value's fields are still in use when the key is read.
	key, value eventReader
}

func newDebeziumReader(format schemas.Format, options Options) (reader, error) {
	locator, err := newLocator(format)
	return &debeziumReader{framedReader: framedReader{options.codecs, locator}}, err
}

func (r *debeziumReader) read(ctx context.Context, record *schemas.Record, sink Sink) error {
	r.codecs.arena.Reset()
	shape, err := r.shapeOf(ctx, record)
	return deliver(record, sink, shape, err)
}

func (r *debeziumReader) shapeOf(ctx context.Context, record *schemas.Record) (*schemas.Shape, error) {
	e, err := r.value.read(ctx, r.codecs, r.codecs.value(record))
	if err != nil {
		return nil, err
	}
	var row []field.Field
	switch {
	case !e.isChange():
		// A transformation has already replaced the event with its row.
		row, err = e.asRow(&r.codecs.arena)
		if err != nil {
			return nil, err
		}
		return r.rowShape(row, false)
	case isObject(e.after):
		row, err = e.row(e.after, e.afterMembers, &r.codecs.arena)
	case !isNull(e.after):
		err = errors.New(`the event's "after" is not a row`)
	case isObject(e.before):
		row, err = e.row(e.before, nil, &r.codecs.arena)
	case len(record.Key) > 0:
		row, err = r.keyRow(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	shape, err := r.rowShape(row, isNull(e.after))
	if err != nil {
		return nil, err
	}
	return shape, r.addEnvelope(e)
}

// keyRow returns no fields for a key in some other format, which is still kept, in _key.
func (r *debeziumReader) keyRow(ctx context.Context, record *schemas.Record) ([]field.Field, error) {
	key, err := r.key.read(ctx, r.codecs, r.codecs.key(record))
	if errors.Is(err, registry.ErrUnavailable) {
		return nil, err
	}
	var row []field.Field
	if err == nil {
		row, _ = key.asRow(&r.codecs.arena)
	}
	return row, nil
}

var (
	origin     = geometry.AppendPoint(nil, 0, 0)
	unixMillis = logical.Counter("timestamp-millis")
)

var errDebezium = errors.New("the object is an event from Debezium or Kafka Connect: use --format debezium")

// isForDebezium reports whether an object that another format could not read is one for
// this format, which is for topics and not for files.
func isForDebezium(record *schemas.Record, fields []field.Field) bool {
	var e event
	e.setFields(fields)
	return !fromFile(record) && (e.isChange() || e.isWrapper())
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

func (r *debeziumReader) addEnvelope(e *event) error {
	builder := &r.locator.builder
	builder.add(operationName, e.op.Value)
	if e.source == nil {
		builder.add(sourceName, schemas.Value{})
		return nil
	}
	if schema := e.types.member(0, e.source.Name); schema != nil && !schema.verbatim {
		if err := schema.apply(e.source, &r.codecs.arena); err != nil {
			return err
		}
	}
	changed := e.changed
	if e.source.Members != nil || changed.Kind() == schemas.Null {
		changed = field.Find(r.locator.children(e.source), "ts_ms").Value
	}
	if changed.Kind() == schemas.Int {
		builder.add(changedName, unixMillis(changed.Int()))
	}
	e.source.Name = sourceName
	builder.addField(e.source)
	return nil
}
