package decode

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode/geofield"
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
	at     geofield.Columns
	values []schemas.Value
	shape  tableShape
	pair   []byte
}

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
		if work > maxTableWork {
			data := append(packed.AppendFrame(nil, header), rest...)
			return sink.Reject(schemas.Reject{Place: placeAfter(record, i), Reason: errTableWork.Error(), Data: data})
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
	p.header, p.at = nil, geofield.NoColumns()
	p.names, err = packed.ReadNames(header)
	if err != nil {
		return err
	}
	if geofield.Named(p.format) {
		p.at, err = geofield.Find(p.format, p.names, nil)
		if err != nil {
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
	if i := p.at.Pair; i >= 0 {
		p.pair = p.values[i].AppendText(p.pair[:0])
		return p.shape.setPair(p.names[i], p.pair, p.at.LatFirst)
	}
	if i := p.at.Geometry; i >= 0 {
		switch v := &p.values[i]; v.Kind() {
		case schemas.Text, schemas.JSON:
			return p.shape.setText(p.names[i], v.Data())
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
	var point [3]geofield.Coordinate
	for axis, i := range [...]int{p.at.X, p.at.Y, p.at.Z} {
		switch {
		case i < 0 || point[axis].Set(p.values[i], geofield.Axis(axis)):
		case i == p.at.Z && p.at.UsualZ:
			point[axis].Present = false
			p.shape.Attributes = typing.AppendAttribute(p.shape.Attributes, p.names[i], p.values[i])
		default:
			return fmt.Errorf("column %s: %.40q is not a finite number", p.names[i], p.values[i])
		}
	}
	return p.shape.setPoint(&point)
}
