// Package packed owns the bytes of the records in which typed shapes, from Parquet
// files and Go values, lie in a source topic (see docs/produced-records.md).
//
// Such records outlive the release that wrote them, so any change here needs a new
// decode.Version. It knows nothing of the shuffle's rows, which may change freely.
package packed

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// Format is the name of these records in the format header.
const Format = "shapes"

// The stored tags of values.
const (
	tagBool  = 1
	tagInt   = 2
	tagFloat = 3
	tagTime  = 4
	tagDate  = 5
	tagText  = 6
	tagBytes = 7
	tagJSON  = 8
	// tagSpelled is added to the tag of a value that was inferred from text.
	tagSpelled = 0x80
)

// reserved follows each row's geometry.
const reserved = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

// AppendFrame appends b behind its length.
func AppendFrame(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// Encoder writes rows, and collects the names of their fields. The zero Encoder is ready.
type Encoder struct {
	names     []string
	positions map[string]int
	// framed is the names, each in a frame.
	framed []byte
	// gap is the room that the length of the last framed row took.
	gap int
}

// Field returns a field's position, which is the next one if the field is new.
func (e *Encoder) Field(name string) int {
	i, ok := e.positions[name]
	if !ok {
		if e.positions == nil {
			e.positions = map[string]int{}
		}
		i = len(e.names)
		e.positions[name], e.names, e.framed = i, append(e.names, name), AppendFrame(e.framed, []byte(name))
	}
	return i
}

// AppendNames appends the start of a record that may hold any of the rows so far.
func (e *Encoder) AppendNames(dst []byte) []byte { return AppendFrame(dst, e.framed) }

// AppendFramedRow appends a row behind its length. It moves the row only if that length
// takes more or fewer bytes than the last.
func (e *Encoder) AppendFramedRow(dst []byte, s *schemas.Shape) []byte {
	var buffer [binary.MaxVarintLen64]byte
	start, gap := len(dst), e.gap
	dst = e.AppendRow(slices.Grow(dst, gap)[:start+gap], s)
	e.gap = binary.PutUvarint(buffer[:], uint64(len(dst)-start-gap))
	if e.gap != gap {
		return slices.Replace(dst, start, start+gap, buffer[:e.gap]...)
	}
	copy(dst[start:], buffer[:gap])
	return dst
}

// AppendRow appends a row, without its frame. The shape's CRS is not part of it.
func (e *Encoder) AppendRow(dst []byte, s *schemas.Shape) []byte {
	dst = append(AppendFrame(dst, s.Geometry), reserved...)
	next := 0
	for i := range s.Attributes {
		a, field := &s.Attributes[i], next
		// Most rows name their attributes in the same order.
		if field >= len(e.names) || e.names[field] != a.Name {
			field = e.Field(a.Name)
		}
		next = field + 1
		if a.Value.Kind() != schemas.Null {
			dst = appendValue(binary.AppendUvarint(dst, uint64(field)), a.Value)
		}
	}
	return dst
}

func appendValue(dst []byte, v schemas.Value) []byte {
	spelling, spelled := v.Spelling()
	var flag byte
	if spelled {
		flag = tagSpelled
	}
	switch v.Kind() {
	case schemas.Bool:
		var n int64
		if v.Bool() {
			n = 1
		}
		dst = binary.AppendVarint(append(dst, tagBool|flag), n)
	case schemas.Int:
		dst = binary.AppendVarint(append(dst, tagInt|flag), v.Int())
	case schemas.Float:
		dst = binary.LittleEndian.AppendUint64(append(dst, tagFloat|flag), math.Float64bits(v.Float()))
	case schemas.Time:
		dst = binary.LittleEndian.AppendUint64(append(dst, tagTime|flag), uint64(v.Int()))
	case schemas.Date:
		dst = binary.AppendVarint(append(dst, tagDate|flag), v.Int())
	case schemas.Text:
		return AppendFrame(append(dst, tagText|flag), v.Data())
	case schemas.Bytes:
		return AppendFrame(append(dst, tagBytes|flag), v.Data())
	case schemas.JSON:
		return AppendFrame(append(dst, tagJSON|flag), v.Data())
	default:
		panic("packed: no tag for a value of kind " + v.Kind().String())
	}
	if spelled {
		dst = AppendFrame(dst, spelling)
	}
	return dst
}
