// Package geometry transcodes between little-endian ISO WKB, the one form in
// which shapeloom holds a geometry, and WKT, GeoJSON and the other kinds of WKB.
// It builds no objects and knows nothing of attributes, records or files.
// Package schemas is built on it.
//
// Functions that append return dst unchanged beside an error. Invalid shapes,
// such as a polygon that crosses itself, pass as they are. What GEOS cannot load
// at all is refused, since one such row makes a whole file unreadable.
package geometry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// MaxDepth limits how deeply geometry collections may nest.
const MaxDepth = 32

// The ISO codes of the seven types in two dimensions. Z adds 1000, and M 2000.
const (
	typePoint uint32 = 1 + iota
	typeLineString
	typePolygon
	typeMultiPoint
	typeMultiLineString
	typeMultiPolygon
	typeCollection
)

var typeNames = [...]string{
	"", "Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection",
}

// memberType returns the type of the members of one of the three Multi types.
func memberType(multi uint32) uint32 { return multi - (typeMultiPoint - typePoint) }

// dims says which ordinates follow x and y. It is the thousands of an ISO code.
type dims uint32

const (
	hasZ dims = 1 << iota
	hasM
)

var dimsTags = [...]string{"", "Z", "M", "ZM"}

func (d dims) ordinates() int { return 2 + int(d&hasZ) + int(d&hasM)>>1 }

func (d dims) vertexSize() int { return d.ordinates() * floatSize }

func splitCode(code uint32) (kind uint32, d dims) { return code % 1000, dims(code / 1000) }

const (
	littleEndian = 1
	headerSize   = 5
	countSize    = 4
	floatSize    = 8
	// emptyOrdinate is the NaN that GEOS and PostGIS write in an empty point.
	emptyOrdinate = 0x7ff8 << 48
)

var le = binary.LittleEndian

var (
	errDeep      = fmt.Errorf("geometry collections nest more than %d deep", MaxDepth)
	errMixed     = errors.New("the geometry's vertices do not all have the same dimensions")
	errNonFinite = errors.New("a coordinate is not a finite number")
	errShort     = errors.New("the WKB ends early")
	errTrailing  = errors.New("bytes follow the end of the WKB")
)

// TypeName returns GeoJSON's name for the type of little-endian ISO WKB, or "" if
// it does not start as such. It reads only the header.
func TypeName(wkb []byte) string {
	if len(wkb) < headerSize || wkb[0] != littleEndian {
		return ""
	}
	kind, d := splitCode(le.Uint32(wkb[1:]))
	if kind > typeCollection || d > hasZ|hasM {
		return ""
	}
	return typeNames[kind]
}

// AppendPoint appends the WKB of a point.
func AppendPoint(dst []byte, x, y float64) []byte {
	return appendFloat(appendFloat(appendHeader(dst, typePoint, 0), x), y)
}

// AppendPointZ appends the WKB of a point with a height.
func AppendPointZ(dst []byte, x, y, z float64) []byte {
	return appendFloat(appendFloat(appendFloat(appendHeader(dst, typePoint, hasZ), x), y), z)
}

func appendHeader(dst []byte, kind uint32, d dims) []byte {
	return le.AppendUint32(append(dst, littleEndian), kind+1000*uint32(d))
}

func appendFloat(dst []byte, f float64) []byte { return le.AppendUint64(dst, math.Float64bits(f)) }

func floatAt(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) }

// appendEmpty appends what follows the header of an empty geometry.
func appendEmpty(dst []byte, kind uint32, d dims) []byte {
	if kind != typePoint {
		return le.AppendUint32(dst, 0)
	}
	for range d.ordinates() {
		dst = le.AppendUint64(dst, emptyOrdinate)
	}
	return dst
}

// builder is the state that the two text parsers share. WKB states its
// dimensions first, and text may not until the first vertex: so a parser assumes
// two, and starts again if that vertex has more.
type builder struct {
	dims    dims
	settled bool
}

var errAgain = errors.New("start again with the dimensions now known")

// settle notes that a tag or a vertex has dimensions d.
func (b *builder) settle(d dims) error {
	wasSettled := b.settled
	b.settled = true
	switch {
	case d == b.dims:
		return nil
	case wasSettled:
		return errMixed
	default:
		b.dims = d
		return errAgain
	}
}

// settleVertex is settle for an untagged vertex of n ordinates.
func (b *builder) settleVertex(n int) error {
	switch n {
	case b.dims.ordinates():
		return b.settle(b.dims)
	case 2:
		return b.settle(0)
	case 3:
		return b.settle(hasZ)
	case 4:
		return b.settle(hasZ | hasM)
	default:
		return fmt.Errorf("a vertex needs 2 to 4 numbers, not %d", n)
	}
}

// endRun completes the line or ring whose count is at dst[start:].
func (b *builder) endRun(dst []byte, start int, kind Kind) error {
	part := Part{Kind: kind, size: b.dims.vertexSize(), vertices: dst[start+countSize:]}
	le.PutUint32(dst[start:], uint32(part.Len()))
	return part.check()
}
