package schemas

import (
	"encoding/binary"
	"errors"
	"iter"
)

// ErrMalformed reports bytes that are not in the row wire format.
var ErrMalformed = errors.New("malformed row")

// Batch is rows in their wire format, each framed by AppendFrame, with the
// field names that their attributes refer to by position.
type Batch struct {
	Fields []string
	Rows   []byte
}

// AppendFrame appends b behind its length.
func AppendFrame(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// CutFrame splits the first frame off b. It returns false if b holds no whole frame.
func CutFrame(b []byte) (frame, rest []byte, ok bool) {
	n, w := binary.Uvarint(b)
	if w <= 0 || n > uint64(len(b)-w) {
		return nil, b, false
	}
	end := w + int(n)
	return b[w:end:end], b[end:], true
}

// Frames yields the whole frames of b.
func Frames(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			frame, rest, ok := CutFrame(b)
			if !ok || !yield(frame) {
				return
			}
			b = rest
		}
	}
}

// RowEncoder writes rows in the wire format, and collects their fields.
//
// A row is its framed geometry, its origin, and for each attribute that is not
// null the field's position, a tag and the value. The zero RowEncoder is ready.
type RowEncoder struct {
	fields []Field
	byName map[string]int
}

const spelledTag = 0x80

// Fields returns the fields so far, in the order that rows refer to them.
func (e *RowEncoder) Fields() []Field { return e.fields }

// FieldNames returns the names of fields.
func FieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Append appends one row, unframed. The shape's CRS is not part of it.
func (e *RowEncoder) Append(dst []byte, s *Shape, o *Origin) []byte {
	dst = AppendFrame(dst, s.Geometry)
	dst = binary.AppendUvarint(dst, uint64(o.Partition))
	dst = binary.AppendUvarint(dst, uint64(o.Offset))
	dst = binary.AppendUvarint(dst, uint64(o.Row))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(o.Timestamp))
	if o.Key == nil {
		dst = append(dst, 0)
	} else {
		dst = AppendFrame(append(dst, 1), o.Key)
	}
	field := -1
	for i := range s.Attributes {
		a := &s.Attributes[i]
		// Most rows name their attributes in the same order.
		if field++; field >= len(e.fields) || e.fields[field].Name != a.Name {
			field = e.position(a.Name)
		}
		if a.Value.kind != Null {
			e.fields[field].Seen |= a.Value.seen()
			dst = a.Value.appendWire(binary.AppendUvarint(dst, uint64(field)))
		}
	}
	return dst
}

func (e *RowEncoder) position(name string) int {
	i, ok := e.byName[name]
	if !ok {
		if e.byName == nil {
			e.byName = map[string]int{}
		}
		i = len(e.fields)
		e.byName[name], e.fields = i, append(e.fields, Field{Name: name})
	}
	return i
}

func (v *Value) appendWire(dst []byte) []byte {
	tag := byte(v.kind)
	if v.spelled {
		tag |= spelledTag
	}
	dst = append(dst, tag)
	switch v.kind {
	case Float, Time:
		dst = binary.LittleEndian.AppendUint64(dst, v.bits)
	case Bool, Int, Date:
		dst = binary.AppendVarint(dst, v.Int())
	default:
		return AppendFrame(dst, v.data)
	}
	if v.spelled {
		dst = AppendFrame(dst, v.data)
	}
	return dst
}

// RowGeometry returns a wire row's geometry without reading the rest.
func RowGeometry(row []byte) []byte {
	if geometry, _, _ := CutFrame(row); len(geometry) > 0 {
		return geometry
	}
	return nil
}

// RowDecoder walks one wire row. What it returns refers to the row's bytes.
type RowDecoder struct {
	rest []byte
	bad  bool
}

// Start begins a row: it fills o and returns the geometry.
func (d *RowDecoder) Start(row []byte, o *Origin) (geometry []byte) {
	d.rest, d.bad = row, false
	geometry = d.frame()
	o.Partition, o.Offset, o.Row = int32(d.uvarint()), Offset(d.uvarint()), int32(d.uvarint())
	o.Timestamp, o.Key = int64(d.fixed()), nil
	if d.uvarint() != 0 {
		o.Key = d.frame()
	}
	if len(geometry) == 0 {
		return nil
	}
	return geometry
}

// Next reads the row's next attribute into v and returns its field's position,
// or false at the end of the row.
func (d *RowDecoder) Next(v *Value) (field int, ok bool) {
	if len(d.rest) == 0 {
		return 0, false
	}
	position := d.uvarint()
	if len(d.rest) == 0 || position >= 1<<31 {
		d.fail()
		return 0, false
	}
	tag := d.rest[0]
	d.rest = d.rest[1:]
	*v = Value{kind: Kind(tag &^ spelledTag), spelled: tag&spelledTag != 0}
	switch v.kind {
	case Float, Time:
		v.bits = d.fixed()
	case Bool, Int, Date:
		zigzag := d.uvarint()
		v.bits = zigzag>>1 ^ -(zigzag & 1)
	case Text, Bytes, JSON:
		v.data = d.frame()
		return int(position), !d.bad
	default:
		d.fail()
	}
	if v.spelled {
		v.data = d.frame()
	}
	return int(position), !d.bad
}

// Err returns ErrMalformed if the row was cut short.
func (d *RowDecoder) Err() error {
	if d.bad {
		return ErrMalformed
	}
	return nil
}

// Decode reads a whole wire row into dst, reusing its attributes.
func (d *RowDecoder) Decode(row []byte, fields []string, dst *Row) error {
	dst.Geometry, dst.Attributes = d.Start(row, &dst.Origin), dst.Attributes[:0]
	var v Value
	for field, ok := d.Next(&v); ok; field, ok = d.Next(&v) {
		if field >= len(fields) {
			return ErrMalformed
		}
		dst.Attributes = append(dst.Attributes, Attribute{fields[field], v})
	}
	return d.Err()
}

func (d *RowDecoder) fail() { d.rest, d.bad = nil, true }

func (d *RowDecoder) uvarint() uint64 {
	n, w := binary.Uvarint(d.rest)
	if w <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[w:]
	return n
}

func (d *RowDecoder) fixed() uint64 {
	if len(d.rest) < 8 {
		d.fail()
		return 0
	}
	n := binary.LittleEndian.Uint64(d.rest)
	d.rest = d.rest[8:]
	return n
}

func (d *RowDecoder) frame() []byte {
	frame, rest, ok := CutFrame(d.rest)
	if d.rest = rest; !ok {
		d.fail()
	}
	return frame
}
