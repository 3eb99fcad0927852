// Package wire encodes rows as they cross the shuffle. Nothing in this format
// outlives a plan, so it may change along with protocol.Version.
package wire

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"math/bits"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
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

// AppendRow appends a row behind its length, given its geometry and the rest of it.
func AppendRow(dst, geometry, rest []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(RowSize(geometry, rest)))
	return append(AppendFrame(dst, geometry), rest...)
}

// RowSize is the length of the row that has those two parts.
func RowSize(geometry, rest []byte) int {
	return (bits.Len(uint(len(geometry)|1))+6)/7 + len(geometry) + len(rest)
}

// CutFrame splits the first frame off b. It returns false if b holds no whole frame.
func CutFrame(b []byte) (frame, rest []byte, ok bool) {
	start, end := frameAt(b, 0)
	if end > len(b) {
		return nil, b, false
	}
	return b[start:end:end], b[end:], true
}

// frameAt returns the bounds of the frame at b[at:]. Its end is past b's if it is cut short.
func frameAt(b []byte, at int) (start, end int) {
	n, start := uvarintAt(b, at)
	return start, start + int(min(n, uint64(len(b))))
}

// uvarintAt returns the number at b[at:] and its end, which is past b's if it is cut short.
// Unlike binary.Uvarint it is small enough to inline, and takes no new slice.
func uvarintAt(b []byte, at int) (n uint64, end int) {
	for shift := 0; uint(at) < uint(len(b)); shift += 7 {
		c := b[at]
		at++
		n |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return n, at
		}
	}
	return 0, len(b) + 1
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

// CountFrames counts the whole frames of b.
func CountFrames(b []byte) (n int64) {
	Prefetch(b)
	for _, end := frameAt(b, 0); end <= len(b); _, end = frameAt(b, end) {
		n++
	}
	return n
}

// RowEncoder writes rows in the wire format, and collects their fields.
//
// A row is its framed geometry, its origin, and for each attribute that is not
// null the field's position, a tag and the value. The zero RowEncoder is ready.
type RowEncoder struct {
	// Voter is whose values the next row's are, for typing.Field.
	Voter int64
	// Place, if set, says where the current shape is, for typing.Field.
	Place  func() string
	fields []typing.Field
	byName map[string]int
}

const spelledTag = 0x80

// Fields returns the fields so far, in the order that rows refer to them.
func (e *RowEncoder) Fields() []typing.Field { return e.fields }

// FieldNames returns the names of fields.
func FieldNames(fields []typing.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// Append appends one row, unframed. The shape's CRS is not part of it.
func (e *RowEncoder) Append(dst []byte, s *schemas.Shape, o *schemas.Origin) []byte {
	return e.AppendRest(AppendFrame(dst, s.Geometry), s, o)
}

// AppendRest appends what follows a row's geometry.
func (e *RowEncoder) AppendRest(dst []byte, s *schemas.Shape, o *schemas.Origin) []byte {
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
		field++
		if field >= len(e.fields) || e.fields[field].Name != a.Name {
			field = e.position(a.Name)
		}
		place := e.Place
		if field >= typing.MaxColumns {
			place = nil
		}
		e.fields[field].Count(a.Value, e.Voter, place)
		if a.Value.Kind() != schemas.Null {
			dst = appendValue(binary.AppendUvarint(dst, uint64(field)), a.Value)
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
		e.byName[name], e.fields = i, append(e.fields, typing.Field{Name: name})
	}
	return i
}

func appendValue(dst []byte, v schemas.Value) []byte {
	spelling, spelled := v.Spelling()
	tag := byte(v.Kind())
	if spelled {
		tag |= spelledTag
	}
	dst = append(dst, tag)
	switch v.Kind() {
	case schemas.Float:
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float()))
	case schemas.Time:
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v.Int()))
	case schemas.Int, schemas.Date:
		dst = binary.AppendVarint(dst, v.Int())
	case schemas.Bool:
		dst = append(dst, 0)
		if v.Bool() {
			dst[len(dst)-1] = 2 // 1, as a varint
		}
	default:
		return AppendFrame(dst, v.Data())
	}
	if spelled {
		dst = AppendFrame(dst, spelling)
	}
	return dst
}
