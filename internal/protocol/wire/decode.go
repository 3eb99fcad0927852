package wire

import (
	"encoding/binary"
	"math"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// RowGeometry returns a wire row's geometry without reading the rest.
func RowGeometry(row []byte) []byte {
	if geometry, _, _ := CutFrame(row); len(geometry) > 0 {
		return geometry
	}
	return nil
}

// RowDecoder walks one wire row. What it returns refers to the row's bytes.
type RowDecoder struct {
	row []byte
	// at is past the row's end if the row was cut short.
	at int
}

// Start begins a row: it fills o and returns the geometry.
func (d *RowDecoder) Start(row []byte, o *schemas.Origin) (geometry []byte) {
	start, end := frameAt(row, 0)
	partition, at := uvarintAt(row, end)
	offset, at := uvarintAt(row, at)
	number, at := uvarintAt(row, at)
	timestamp, at := fixed(row, at)
	keyed, at := uvarintAt(row, at)
	o.Partition, o.Offset, o.Row, o.Timestamp, o.Key = int32(partition), schemas.Offset(offset), int32(number), int64(timestamp), nil
	if keyed != 0 {
		var key int
		key, at = frameAt(row, at)
		if at <= len(row) {
			o.Key = row[key:at:at]
		}
	}
	d.row, d.at = row, at
	if start == end || at > len(row) {
		return nil
	}
	return row[start:end:end]
}

// Next returns the row's next attribute and its field's position, which is negative
// at the end of the row.
func (d *RowDecoder) Next() (field int, v schemas.Value) {
	row := d.row
	if d.at >= len(row) {
		return -1, v
	}
	position, at := uvarintAt(row, d.at)
	if at >= len(row) || position >= 1<<31 {
		d.at = len(row) + 1
		return -1, v
	}
	kind, spelled := schemas.Kind(row[at]&^spelledTag), row[at]&spelledTag != 0
	var bits uint64
	at++
	switch kind {
	case schemas.Float, schemas.Time:
		bits, at = fixed(row, at)
	case schemas.Bool, schemas.Int, schemas.Date:
		bits, at = uvarintAt(row, at)
		bits = bits>>1 ^ -(bits & 1)
	case schemas.Text, schemas.Bytes, schemas.JSON:
	default:
		at = len(row) + 1
	}
	start := at
	if spelled || kind >= schemas.Text {
		start, at = frameAt(row, at)
	}
	d.at = at
	if at > len(row) {
		return -1, v
	}
	switch data := row[start:at]; kind {
	case schemas.Bool:
		v = schemas.BoolValue(bits != 0)
	case schemas.Int:
		v = schemas.IntValue(int64(bits))
	case schemas.Float:
		v = schemas.FloatValue(math.Float64frombits(bits))
	case schemas.Time:
		v = schemas.UnixMicroValue(int64(bits))
	case schemas.Date:
		v = schemas.DateValue(int32(bits))
	case schemas.Text:
		v = schemas.TextValue(data)
	case schemas.Bytes:
		v = schemas.BytesValue(data)
	default:
		v = schemas.JSONValue(data)
	}
	if spelled {
		v = v.Spelled(row[start:at])
	}
	return int(position), v
}

// Err returns ErrMalformed if the row was cut short.
func (d *RowDecoder) Err() error {
	if d.at > len(d.row) {
		return ErrMalformed
	}
	return nil
}

// Decode reads a whole wire row into dst, reusing its attributes.
func (d *RowDecoder) Decode(row []byte, fields []string, dst *schemas.Row) error {
	dst.Geometry, dst.Attributes = d.Start(row, &dst.Origin), dst.Attributes[:0]
	for field, v := d.Next(); field >= 0; field, v = d.Next() {
		if field >= len(fields) {
			return ErrMalformed
		}
		dst.Attributes = typing.AppendAttribute(dst.Attributes, fields[field], v)
	}
	return d.Err()
}

func fixed(row []byte, at int) (n uint64, end int) {
	if at+8 > len(row) {
		return 0, len(row) + 1
	}
	return binary.LittleEndian.Uint64(row[at:]), at + 8
}
