package decode

import (
	"bytes"
	"context"
	"errors"
	"math"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// event is a key or a value from Kafka Connect: a change event, a bare row, or the
// JSON converter's wrapper around either.
type event struct {
	fields []field.Field
	envelope
	// afterMembers and changed, the source's ts_ms, are set if JSON had them, to spare a second scan.
	afterMembers []field.Field
	changed      schemas.Value
	// types is the wrapper's schema, or nil. It is applied only to the fields that are used.
	types *connectSchema
}

// envelope has the first field of each name that Debezium or the converter uses, or nil.
type envelope struct{ before, after, source, op, schema, payload *field.Field }

func (e *envelope) see(f *field.Field) {
	var known **field.Field
	switch string(f.Name) {
	case "before":
		known = &e.before
	case "after":
		known = &e.after
	case "source":
		known = &e.source
	case "op":
		known = &e.op
	case "schema":
		known = &e.schema
	case "payload":
		known = &e.payload
	}
	if known != nil && *known == nil {
		*known = f
	}
}

func isNull(f *field.Field) bool   { return f == nil || f.IsNull() }
func isObject(f *field.Field) bool { return f != nil && f.IsObject() }

func (e *event) setFields(fields []field.Field) {
	*e = event{fields: fields}
	for i := range fields {
		e.see(&fields[i])
	}
}

func (e *event) isChange() bool {
	return !isNull(e.op) && (e.before != nil || e.after != nil || isObject(e.source))
}

func (e *event) isWrapper() bool { return len(e.fields) == 2 && e.schema != nil && e.payload != nil }

// asRow returns the event's own fields, typed.
func (e *event) asRow(arena *field.Arena) ([]field.Field, error) {
	return typedRow(field.Field{Members: e.fields}, e.types, arena)
}

// row returns the typed members of one of the event's objects, which are given if they have been scanned.
func (e *event) row(object *field.Field, members []field.Field, arena *field.Arena) ([]field.Field, error) {
	row := *object
	if members != nil {
		row = field.Field{Members: members}
	}
	return typedRow(row, e.types.member(0, object.Name), arena)
}

func typedRow(row field.Field, schema *connectSchema, arena *field.Arena) ([]field.Field, error) {
	if err := schema.apply(&row, arena); err != nil {
		return nil, err
	}
	if row.Members != nil {
		return row.Members, nil
	}
	return row.AppendChildren(arena.Fields(usualFields)[:0]), nil
}

// eventReader reads the keys or the values of a topic. An event is valid until the next.
type eventReader struct {
	scanner jsonscan.Scanner
	data    []byte
	// inner is the payload of outer.
	outer, inner, framed event
	// A converter repeats the same long schema in every event.
	schemaText []byte
	schema     *connectSchema
}

// read tells the encodings apart by the first byte: JSON never starts with a zero.
func (r *eventReader) read(ctx context.Context, codecs *codecs, p part) (*event, error) {
	if p.header != nil || bytes.HasPrefix(p.data, []byte{0}) {
		fields, err := codecs.decode(ctx, p)
		r.framed.setFields(fields)
		return &r.framed, err
	}
	r.data = p.data
	r.scanner.Reset(p.data, 0)
	r.scan(&r.outer)
	r.scanner.End()
	switch {
	case r.scanner.Err() != nil || !r.outer.isWrapper():
		return &r.outer, r.scanner.Err()
	case !r.outer.payload.IsObject():
		return nil, errors.New(`the event's "payload" is not an object`)
	case r.outer.schema.IsNull():
		return &r.inner, nil
	}
	if r.schema == nil || !bytes.Equal(r.outer.schema.Value.Data(), r.schemaText) {
		text := r.outer.schema.AppendJSON(nil)
		parsed, err := parseConnectSchema(text)
		if err != nil {
			return nil, err
		}
		r.schemaText, r.schema = text, parsed
	}
	r.inner.types = r.schema
	return &r.inner, nil
}

// scan reads an object into e, and on its way looks into the objects that a change event has.
func (r *eventReader) scan(e *event) {
	s := &r.scanner
	*e = event{fields: e.fields[:0], afterMembers: e.afterMembers[:0]}
	for more := s.Open('{'); more; more = s.More('}') {
		f := r.nextMember(&e.fields)
		e.see(f)
		if s.Peek() != '{' {
			f.Value = r.value(e == &r.outer)
			continue
		}
		start := s.Offset()
		switch {
		case f == e.after:
			for more := s.Open('{'); more; more = s.More('}') {
				member := r.nextMember(&e.afterMembers)
				member.Value = r.value(false)
			}
		case f == e.source:
			e.changed = r.scanSource()
		case f == e.payload && e == &r.outer:
			r.scan(&r.inner)
		case f == e.schema && r.schema != nil && bytes.HasPrefix(r.data[start:], r.schemaText):
			s.Seek(start + len(r.schemaText))
		default:
			s.Skip()
		}
		f.Value = schemas.JSONValue(r.data[start:s.Offset()])
	}
}

// nextMember appends a field with the name that comes next.
func (r *eventReader) nextMember(fields *[]field.Field) *field.Field {
	*fields = append(*fields, field.Field{})
	f := &(*fields)[len(*fields)-1]
	f.Name = r.scanner.Name()
	if len(*fields) > field.Max {
		r.scanner.Fail(field.ErrTooMany)
	}
	return f
}

// value takes a bare NaN or Infinity only in the outermost object, since any other may be kept as JSON.
func (r *eventReader) value(outermost bool) schemas.Value {
	s := &r.scanner
	start := s.Offset()
	value := field.ScanValue(s)
	if n := value.Float(); !outermost && (math.IsNaN(n) || math.IsInf(n, 0)) {
		s.Seek(start)
		s.Skip() // which refuses it
	}
	return value
}

// scanSource steps over an object, and returns its ts_ms.
func (r *eventReader) scanSource() (changed schemas.Value) {
	s := &r.scanner
	for more := s.Open('{'); more; more = s.More('}') {
		if string(s.Name()) == "ts_ms" && changed.Kind() == schemas.Null {
			changed = r.value(false)
		} else {
			s.Skip()
		}
	}
	return changed
}
