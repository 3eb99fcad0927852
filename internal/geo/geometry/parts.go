package geometry

import (
	"errors"
	"fmt"
	"math"
)

// Kind says what a Part is.
type Kind uint8

// A polygon is one Shell and the Holes that follow it.
const (
	Point Kind = iota
	Line
	Shell
	Hole
)

// Part is a point, a line or a ring. It refers to the WKB that it came from.
type Part struct {
	Kind     Kind
	size     int
	vertices []byte
}

// Len returns the number of vertices. A ring's last repeats its first.
func (p Part) Len() int { return len(p.vertices) / p.size }

// XY returns vertex i.
func (p Part) XY(i int) (x, y float64) {
	v := p.vertices[i*p.size:][:2*floatSize]
	return floatAt(v), floatAt(v[floatSize:])
}

// check refuses the lines and rings that GEOS cannot load.
func (p Part) check() error {
	switch n := len(p.vertices); {
	case p.Kind == Line && n == p.size:
		return errors.New("a line has only one vertex")
	case p.Kind == Line:
		return nil
	case n < 3*p.size:
		return errors.New("a polygon's ring has fewer than three vertices")
	}
	first, last := p.vertices, p.vertices[len(p.vertices)-p.size:]
	x, y := floatAt(first), floatAt(first[floatSize:])
	if x != floatAt(last) || y != floatAt(last[floatSize:]) {
		return fmt.Errorf("a polygon's ring is not closed: it must end at its first vertex, %v %v", x, y)
	}
	return nil
}

// Parts calls visit with each point, line and ring of little-endian ISO WKB that
// is not empty, in order, until visit returns false.
func Parts(wkb []byte, visit func(Part) bool) error {
	if len(wkb) < headerSize {
		return errShort
	}
	_, d := splitCode(le.Uint32(wkb[1:]))
	rest, err := walk(wkb, 0, d, 0, visit)
	switch {
	case err == nil && len(rest) > 0:
		return errTrailing
	case err == nil, errors.Is(err, errStopped):
		return nil
	default:
		return err
	}
}

// HasEdges reports whether little-endian ISO WKB holds a line or a polygon that is not empty.
func HasEdges(wkb []byte) (found bool) {
	_ = Parts(wkb, func(p Part) bool { // whoever reads malformed WKB reports it
		found = p.Kind != Point
		return !found
	})
	return found
}

var errStopped = errors.New("stopped by the visitor")

// walk visits one geometry, which must have dimensions d and, unless it is 0, type want.
func walk(wkb []byte, want uint32, d dims, depth int, visit func(Part) bool) (rest []byte, err error) {
	if len(wkb) < headerSize+countSize {
		return nil, errShort
	}
	code := le.Uint32(wkb[1:])
	kind, own := splitCode(code)
	switch {
	case wkb[0] != littleEndian:
		return nil, errors.New("the geometry is not little-endian WKB")
	case kind < typePoint || kind > typeCollection || own > hasZ|hasM:
		return nil, unknownType(code)
	case own != d:
		return nil, errMixed
	case want != 0 && kind != want:
		return nil, fmt.Errorf("a Multi%s holds a %s", typeNames[want], typeNames[kind])
	case kind == typeCollection && depth >= MaxDepth:
		return nil, errDeep
	case kind == typePoint:
		return walkPoint(wkb[headerSize:], d.vertexSize(), visit)
	case kind == typeLineString:
		return walkRun(wkb[headerSize:], Line, d.vertexSize(), visit)
	}
	count, rest := le.Uint32(wkb[headerSize:]), wkb[headerSize+countSize:]
	for i := uint32(0); i < count && err == nil; i++ {
		switch kind {
		case typePolygon:
			rest, err = walkRun(rest, ringKind(i), d.vertexSize(), visit)
		case typeCollection:
			rest, err = walk(rest, 0, d, depth+1, visit)
		default:
			rest, err = walk(rest, memberType(kind), d, depth+1, visit)
		}
	}
	return rest, err
}

func ringKind(i uint32) Kind { return Shell + Kind(min(i, 1)) }

func unknownType(code uint32) error {
	return fmt.Errorf("WKB type %d is not a point, line, polygon or collection of them", code)
}

func walkPoint(wkb []byte, size int, visit func(Part) bool) (rest []byte, err error) {
	if len(wkb) < size {
		return nil, errShort
	}
	if !isEmptyPoint(wkb) && !visit(Part{Point, size, wkb[:size]}) {
		return nil, errStopped
	}
	return wkb[size:], nil
}

func isEmptyPoint(vertex []byte) bool {
	return math.IsNaN(floatAt(vertex)) && math.IsNaN(floatAt(vertex[floatSize:]))
}

func walkRun(wkb []byte, kind Kind, size int, visit func(Part) bool) (rest []byte, err error) {
	if len(wkb) < countSize {
		return nil, errShort
	}
	n, rest := uint64(le.Uint32(wkb))*uint64(size), wkb[countSize:]
	if n > uint64(len(rest)) {
		return nil, errShort
	}
	part := Part{kind, size, rest[:n]}
	if err := part.check(); err != nil {
		return nil, err
	}
	if n > 0 && !visit(part) {
		return nil, errStopped
	}
	return rest[n:], nil
}

// Box is a geometry's bounds. It converts to a schemas.Box, and that of an empty
// or malformed geometry to schemas.NoBox.
type Box struct{ MinX, MinY, MaxX, MaxY float64 }

// Inspect checks little-endian ISO WKB from any source, and returns its box.
func Inspect(wkb []byte) (Box, error) {
	const pointSize = headerSize + 2*floatSize
	if len(wkb) == pointSize && wkb[0] == littleEndian && le.Uint32(wkb[1:]) == typePoint {
		if x, y := floatAt(wkb[headerSize:]), floatAt(wkb[headerSize+floatSize:]); x*0+y*0 == 0 { // both are finite
			return Box{MinX: x, MinY: y, MaxX: x, MaxY: y}, nil
		}
	}
	e, finite := noExtent, true
	err := Parts(wkb, func(p Part) bool { finite = e.add(p); return finite })
	if !finite {
		err = errNonFinite
	}
	if err != nil {
		e = noExtent
	}
	return Box{MinX: unkey(e.minX), MinY: unkey(e.minY), MaxX: unkey(e.maxX), MaxY: unkey(e.maxY)}, err
}

// extent is a box of keys: integers that sort as the floats do, with infinities
// and NaNs beyond maxKey. Their minimum takes no branch, unlike a float's.
type extent struct{ minX, minY, maxX, maxY int64 }

const maxKey int64 = 0x7fefffffffffffff

var noExtent = extent{maxKey, maxKey, ^maxKey, ^maxKey}

func flip(bits int64) int64 { return bits ^ int64(uint64(bits>>63)>>1) }

func keyAt(b []byte) int64 { return flip(int64(le.Uint64(b))) }

func unkey(key int64) float64 { return math.Float64frombits(uint64(flip(key))) }

// add grows e to hold p, and reports whether all of p's ordinates are finite.
func (e *extent) add(p Part) bool {
	minX, minY, maxX, maxY := e.minX, e.minY, e.maxX, e.maxY
	for at := 0; at+2*floatSize <= len(p.vertices); at += p.size {
		v := (*[2 * floatSize]byte)(p.vertices[at : at+2*floatSize])
		x, y := keyAt(v[:]), keyAt(v[floatSize:])
		minX, minY, maxX, maxY = min(minX, x), min(minY, y), max(maxX, x), max(maxY, y)
	}
	*e = extent{minX, minY, maxX, maxY}
	low, high := min(minX, minY), max(maxX, maxY)
	if p.size > 2*floatSize {
		for v := p.vertices; len(v) >= floatSize; v = v[floatSize:] {
			low, high = min(low, keyAt(v)), max(high, keyAt(v))
		}
	}
	return low >= ^maxKey && high <= maxKey
}
