package decode

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/schemas"
)

// packed reads schemas.PackedFormat. Anybody may write to the source topic, so it
// trusts nothing in a record. If the format names a geometry or coordinates, those
// fields hold the shape.
type packed struct {
	format schemas.Format
	// header is the frame that names and at were read from.
	header []byte
	names  []string
	at     ShapeColumns
	rows   wire.RowDecoder
	values []schemas.Value
	shape  tableShape
}

func newPacked(format schemas.Format, _ Options) (reader, error) {
	return &packed{format: format}, nil
}

func (p *packed) read(_ context.Context, record *schemas.Record, sink Sink) error {
	header, rest, ok := wire.CutFrame(record.Value)
	err := wire.ErrMalformed
	if ok {
		err = p.setFields(header)
	}
	if err != nil {
		return sink.Reject(schemas.Reject{Place: placeAfter(record, 0), Reason: err.Error(), Data: record.Value})
	}
	for i := 0; len(rest) > 0; i++ {
		var row []byte
		if row, rest, ok = wire.CutFrame(rest); !ok {
			return sink.Reject(schemas.Reject{Place: placeAfter(record, i), Reason: wire.ErrMalformed.Error(), Data: rest})
		}
		mark(sink, shapeStart{row: i})
		why, err := offer(sink, &p.shape.Shape, p.parse(row))
		if why != nil {
			// With the names in front, the row is a record that can be sent again.
			data := wire.AppendFrame(wire.AppendFrame(nil, header), row)
			err = sink.Reject(schemas.Reject{Place: placeAfter(record, i), Reason: strings.ToValidUTF8(why.Error(), "\uFFFD"), Data: data})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packed) setFields(header []byte) (err error) {
	if p.header != nil && bytes.Equal(header, p.header) {
		return nil
	}
	p.header, p.names, p.at = nil, nil, ShapeColumns{-1, -1, -1, -1}
	seen := map[string]bool{}
	for rest := header; len(rest) > 0; {
		name, after, ok := wire.CutFrame(rest)
		if !ok || !utf8.Valid(name) || seen[string(name)] {
			return errors.New("the field names are cut short, repeated or not UTF-8")
		}
		if len(p.names) == MaxFields {
			return errTooManyFields
		}
		seen[string(name)], p.names, rest = true, append(p.names, string(name)), after
	}
	if p.format.Geometry+p.format.X+p.format.Y != "" {
		if p.at, err = FindShapeColumns(p.format, p.names, nil); err != nil {
			return err
		}
	}
	p.header, p.values = append([]byte{}, header...), make([]schemas.Value, len(p.names))
	return nil
}

func (p *packed) parse(row []byte) error {
	var origin schemas.Origin
	wkb := p.rows.Start(row, &origin)
	clear(p.values)
	for field, v := p.rows.Next(); field >= 0; field, v = p.rows.Next() {
		if field >= len(p.values) {
			return wire.ErrMalformed
		}
		if p.values[field].Kind() != schemas.Null {
			return fmt.Errorf("two attributes are named %q", p.names[field])
		}
		if err := checkValue(v); err != nil {
			return fmt.Errorf("column %s: %w", p.names[field], err)
		}
		p.values[field] = v
	}
	if err := p.rows.Err(); err != nil {
		return err
	}
	// Nulls are attributes too: they keep the columns in the source's order.
	attributes := p.shape.Attributes[:0]
	for i := range p.values {
		if !p.at.Has(i) {
			attributes = typing.AppendAttribute(attributes, p.names[i], p.values[i])
		}
	}
	p.shape.Attributes = attributes
	return p.parseShape(wkb)
}

func checkValue(v schemas.Value) error {
	data, spelled := v.Spelling()
	if !spelled {
		data = v.Data()
	}
	switch kind := v.Kind(); {
	case len(data) > 0 && kind != schemas.Bytes && !utf8.Valid(data):
		return errors.New("the text is not UTF-8")
	case kind == schemas.JSON && (!jsontext.Value(data).IsValid() || bytes.ContainsAny(data, "\r\n")):
		return errors.New("the value is not JSON on one line")
	}
	return nil
}

func (p *packed) parseShape(wkb []byte) error {
	if p.at.X >= 0 {
		return p.parsePoint()
	}
	if i := p.at.Geometry; i >= 0 {
		switch v := &p.values[i]; v.Kind() {
		case schemas.Text, schemas.JSON:
			return p.shape.setText(v.Data())
		case schemas.Bytes, schemas.Null:
			wkb = v.Data()
		default:
			return fmt.Errorf("column %s: %.40q is not a geometry", p.names[i], v)
		}
	}
	if len(wkb) == 0 {
		p.shape.setNull()
		return nil
	}
	return p.shape.set(geometry.AppendWKB(p.shape.wkb[:0], wkb))
}

func (p *packed) parsePoint() error {
	var point [3]coordinate
	for axis, i := range [...]int{p.at.X, p.at.Y, p.at.Z} {
		if i < 0 {
			continue
		}
		ok := true
		switch v := &p.values[i]; v.Kind() {
		case schemas.Null:
		case schemas.Int:
			point[axis] = coordinate{float64(v.Int()), true}
		case schemas.Float:
			point[axis], ok = coordinate{v.Float(), true}, !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
		case schemas.Text, schemas.JSON:
			ok = point[axis].parse(v.Data())
		default:
			ok = false
		}
		if !ok {
			return fmt.Errorf("column %s: %.40q is not a finite number", p.names[i], p.values[i])
		}
	}
	return p.shape.setPoint(&point)
}
