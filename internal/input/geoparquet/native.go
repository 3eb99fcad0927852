package geoparquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// nativeEncodings are in the order of their WKB types, which start at 1.
var nativeEncodings = []string{"point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon"}

// A multi type is its part's type plus multi.
const multi = 3

// listsOf returns how many lists lie around the coordinates of a type.
func listsOf(wkbType uint32) int {
	if wkbType > multi {
		return int(wkbType - multi)
	}
	return int(wkbType - 1)
}

// dimensions are the fields that a coordinate may have, at their WKB type over 1000.
var dimensions = []string{"xy", "xyz", "xym", "xyzm"}

// dimension returns the place in dimensions of the coordinates under n, or -1.
func (n *node) dimension() int {
	for n.kind == listNode {
		n = n.children[0]
	}
	var names strings.Builder
	for _, field := range n.children {
		if field.kind != leafNode || field.physical != parquet.Double {
			return -1
		}
		names.WriteString(field.name)
	}
	return slices.Index(dimensions, names.String())
}

// isNative reports whether n has the form of that type's native encoding.
func (n *node) isNative(wkbType uint32) bool {
	lists := 0
	for inner := n; inner.kind == listNode; inner = inner.children[0] {
		lists++
	}
	return wkbType != 0 && lists == listsOf(wkbType) && n.dimension() >= 0
}

// nativeGeometry reads coordinates as WKB. A null geometry gives nil.
func (r *rowReader) nativeGeometry(n *node, wkbType uint32) []byte {
	if r.skipBelow(n, n.present) {
		return nil
	}
	start := len(r.scratch)
	r.writeGeometry(n, wkbType)
	return r.scratch[start:]
}

func (r *rowReader) writeGeometry(n *node, wkbType uint32) {
	r.scratch = binary.LittleEndian.AppendUint32(append(r.scratch, 1), wkbType)
	var part uint32
	if wkbType%1000 > multi {
		part = wkbType - multi
	}
	r.writeBody(n, part)
}

// writeBody writes a coordinate or a counted list, whose elements are whole
// geometries if part is their type.
func (r *rowReader) writeBody(n *node, part uint32) {
	if n.kind == structNode {
		for leaf := n.first; leaf < n.end; leaf++ {
			v := r.next(leaf)
			if v.IsNull() {
				r.err = cmp.Or(r.err, errors.New("a geometry has a null inside it"))
			}
			r.scratch = binary.LittleEndian.AppendUint64(r.scratch, math.Float64bits(v.Double()))
		}
		return
	}
	countAt, count := len(r.scratch), uint32(0)
	r.scratch = append(r.scratch, 0, 0, 0, 0)
	for more := !r.skipBelow(n, n.filled); more; more = r.more(n) {
		count++
		if part != 0 {
			r.writeGeometry(n.children[0], part)
		} else {
			r.writeBody(n.children[0], 0)
		}
	}
	binary.LittleEndian.PutUint32(r.scratch[countAt:], count)
}
