package geometry

import (
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
)

// measuresMember holds the M of every vertex, in order. GeoJSON has no place for
// M: readers take a third number for Z, and many refuse a fourth.
const measuresMember = "measures"

// AppendGeoJSON reads one GeoJSON geometry object and appends it as WKB.
func AppendGeoJSON(dst, json []byte) ([]byte, error) {
	var r GeoJSONReader
	r.Reset(json, 0)
	wkb := r.AppendGeometry(dst)
	r.End()
	if r.Err() != nil {
		return dst, r.Err()
	}
	return wkb, nil
}

// Member is a member of a JSON object: its name, and the offset of its value.
type Member struct {
	Name   []byte
	Offset int
}

// GeoJSONReader is a JSON scanner that can read geometries too.
type GeoJSONReader struct {
	jsonscan.Scanner
	// Foreign are the last geometry's members that are not part of it, such as crs.
	Foreign []Member

	builder
	vertices int
	// measures is the offset of that member's array, or 0. While merging is set,
	// it moves along the array and each vertex takes its M from there.
	measures int
	merging  bool
}

// AppendGeometry reads the geometry object that comes next and appends it as
// WKB. An error is left in the scanner.
func (r *GeoJSONReader) AppendGeometry(dst []byte) []byte {
	start := r.Scanner
	r.builder, r.merging = builder{}, false
	for {
		r.Foreign, r.vertices = r.Foreign[:0], 0
		if !r.merging {
			r.measures = 0
		}
		wkb := r.object(dst, 0)
		switch err := r.Err(); {
		case err == nil && (r.merging || r.measures == 0 || !r.startMerging()):
			return wkb
		case err != nil && !errors.Is(err, errAgain):
			return dst
		}
		r.Scanner = start
	}
}

// startMerging reports whether the measures member has one number for each vertex.
func (r *GeoJSONReader) startMerging() bool {
	probe, count := r.Scanner, 0
	probe.Seek(r.measures)
	for more := probe.Open('['); more; more = probe.More(']') {
		probe.Float()
		count++
	}
	r.merging = probe.Err() == nil && count == r.vertices && r.dims&hasM == 0
	if r.merging {
		r.builder = builder{dims: r.dims | hasM, settled: true}
		r.measures++
	}
	return r.merging
}

func (r *GeoJSONReader) check(err error) {
	if err != nil {
		r.Fail(err)
	}
}

func (r *GeoJSONReader) object(dst []byte, depth int) []byte {
	var kind uint32
	var body, early []byte // the name of the member that holds the vertices, and it again if it preceded the type
	var earlyAt int
	for more := r.Open('{'); more; more = r.More('}') {
		switch name := r.Name(); {
		case string(name) == "type" && kind == 0:
			kind = r.typeName()
		case string(name) != "coordinates" && string(name) != "geometries":
			r.foreign(name, depth)
		case body != nil:
			r.Fail(fmt.Errorf("the geometry has both %q and %q", string(body), string(name)))
		case kind == 0:
			body, early, earlyAt = name, name, r.Offset()
			r.Skip()
		default:
			body, dst = name, r.named(dst, name, kind, depth)
		}
	}
	switch {
	case r.Err() != nil:
	case kind == 0:
		r.Fail(errors.New(`the geometry has no "type"`))
	case body == nil:
		r.Fail(fmt.Errorf("the %s has no %q", typeNames[kind], bodyName(kind)))
	case early != nil:
		end := r.Offset()
		r.Seek(earlyAt)
		dst = r.named(dst, early, kind, depth)
		r.Seek(end)
	}
	return dst
}

func bodyName(kind uint32) string {
	if kind == typeCollection {
		return "geometries"
	}
	return "coordinates"
}

// IsGeoJSONType reports whether name is one of the seven types of geometry.
func IsGeoJSONType(name []byte) bool { return geoJSONType(name) != 0 }

func geoJSONType(name []byte) uint32 {
	for kind := typePoint; kind <= typeCollection; kind++ {
		if string(name) == typeNames[kind] {
			return kind
		}
	}
	return 0
}

func (r *GeoJSONReader) typeName() uint32 {
	name := r.Text()
	kind := geoJSONType(name)
	if kind == 0 {
		r.Fail(fmt.Errorf("%.40q is not a GeoJSON geometry type such as Point or MultiPolygon", string(name)))
	}
	return kind
}

func (r *GeoJSONReader) foreign(name []byte, depth int) {
	isMeasures := r.Peek() == '[' && depth == 0 && string(name) == measuresMember
	if string(name) == "type" {
		r.Fail(errors.New(`the geometry has two members named "type"`))
	}
	if !r.merging || !isMeasures {
		r.Foreign = append(r.Foreign, Member{name, r.Offset()})
	}
	if !r.merging && isMeasures {
		r.measures = r.Offset()
	}
	r.Skip()
}

func (r *GeoJSONReader) named(dst, name []byte, kind uint32, depth int) []byte {
	if string(name) != bodyName(kind) {
		r.Fail(fmt.Errorf("a %s needs %q, not %q", typeNames[kind], bodyName(kind), string(name)))
	}
	if kind == typeCollection && depth >= MaxDepth {
		r.Fail(errDeep)
	}
	return r.body(dst, kind, depth)
}

func (r *GeoJSONReader) body(dst []byte, kind uint32, depth int) []byte {
	dst = appendHeader(dst, kind, r.dims)
	switch kind {
	case typePoint:
		if !r.Open('[') {
			return appendEmpty(dst, kind, r.dims)
		}
		return r.vertex(dst)
	case typeLineString:
		return r.run(dst, Line)
	}
	start, count := len(dst), uint32(0)
	dst = le.AppendUint32(dst, 0)
	for more := r.Open('['); more; more = r.More(']') {
		switch {
		case kind == typeCollection:
			dst = r.object(dst, depth+1)
		case kind != typePolygon:
			dst = r.body(dst, memberType(kind), depth+1)
		case count == 0 && r.isOnlyEmptyRing():
			continue
		default:
			dst = r.run(dst, ringKind(count))
		}
		count++
	}
	le.PutUint32(dst[start:], count)
	return dst
}

// isOnlyEmptyRing reads the ring of [[]], which is how GEOS writes an empty polygon.
func (r *GeoJSONReader) isOnlyEmptyRing() bool {
	start := r.Offset()
	if !r.Open('[') && r.Peek() == ']' {
		return true
	}
	r.Seek(start)
	return false
}

func (r *GeoJSONReader) run(dst []byte, kind Kind) []byte {
	start := len(dst)
	dst = le.AppendUint32(dst, 0)
	for more := r.Open('['); more; more = r.More(']') {
		if r.settled && r.dims == 0 {
			if x, y, ok := r.Pair(); ok {
				dst = appendFloat(appendFloat(dst, x), y)
				r.vertices++
				continue
			}
		}
		if !r.Open('[') {
			r.check(r.settleVertex(0))
		}
		dst = r.vertex(dst)
	}
	if r.Err() == nil {
		r.check(r.endRun(dst, start, kind))
	}
	return dst
}

// vertex reads what follows a position's opening bracket.
func (r *GeoJSONReader) vertex(dst []byte) []byte {
	n := 0
	for more := true; more; more = r.More(']') {
		dst = appendFloat(dst, r.Float())
		n++
	}
	r.vertices++
	if r.merging {
		return appendFloat(dst, r.nextMeasure())
	}
	if !r.settled || n != r.dims.ordinates() {
		r.check(r.settleVertex(n))
	}
	return dst
}

func (r *GeoJSONReader) nextMeasure() float64 {
	back := r.Offset()
	r.Seek(r.measures)
	m := r.Float()
	r.More(']')
	r.measures = r.Offset()
	r.Seek(back)
	return m
}
