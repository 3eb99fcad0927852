package decode

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// packedReader reads typed shapes. If the format names a geometry or coordinates,
// those fields hold the shape.
type packedReader struct {
	format schemas.Format
	// header is the frame that names and at were read from.
	header []byte
	names  []string
	at     ShapeColumns
	values []schemas.Value
	shape  tableShape
}

// maxPackedWork limits a record's values, nulls included, and the bytes of names that its
// rejects repeat. Both grow as its rows times its fields, and so as the square of its size.
const maxPackedWork = 1 << 28

func newPacked(format schemas.Format, _ Options) (reader, error) {
	return &packedReader{format: format}, nil
}

func (p *packedReader) read(_ context.Context, record *schemas.Record, sink Sink) error {
	header, rest, ok := packed.CutFrame(record.Value)
	err := packed.ErrMalformed
	if ok {
		err = p.setFields(header)
	}
	if err != nil {
		return sink.Reject(schemas.Reject{Place: placeAfter(record, 0), Reason: err.Error(), Data: record.Value})
	}
	work := 0
	for i := 0; len(rest) > 0; i++ {
		work += len(p.names)
		if work > maxPackedWork {
			data := append(packed.AppendFrame(nil, header), rest...)
			return sink.Reject(schemas.Reject{Place: placeAfter(record, i), Reason: "the record has too many rows for so many fields: split it", Data: data})
		}
		var row []byte
		row, rest, ok = packed.CutFrame(rest)
		if !ok {
			return sink.Reject(schemas.Reject{Place: placeAfter(record, i), Reason: packed.ErrMalformed.Error(), Data: rest})
		}
		mark(sink, shapeStart{row: i})
		why, err := offer(sink, &p.shape.Shape, p.parse(row))
		if why != nil {
			// With the names in front, the row is a record that can be sent again.
			data := packed.AppendFrame(packed.AppendFrame(nil, header), row)
			work += len(header)
			err = sink.Reject(schemas.Reject{Place: placeAfter(record, i), Reason: strings.ToValidUTF8(why.Error(), "\uFFFD"), Data: data})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *packedReader) setFields(header []byte) (err error) {
	if p.header != nil && bytes.Equal(header, p.header) {
		return nil
	}
	p.header, p.at = nil, ShapeColumns{-1, -1, -1, -1}
	p.names, err = packed.ReadNames(header)
	if err != nil {
		return err
	}
	if p.format.Geometry+p.format.X+p.format.Y != "" {
		if p.at, err = FindShapeColumns(p.format, p.names, nil); err != nil {
			return err
		}
	}
	p.header, p.values = append([]byte{}, header...), make([]schemas.Value, len(p.names))
	return nil
}

func (p *packedReader) parse(row []byte) error {
	wkb, err := packed.ReadRow(row, p.names, p.values)
	if err != nil {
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

func (p *packedReader) parseShape(wkb []byte) error {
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

func (p *packedReader) parsePoint() error {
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
