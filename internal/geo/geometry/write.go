package geometry

import "github.com/shapeloom/shapeloom/internal/text/number"

// ToGeoJSON appends little-endian ISO WKB as a GeoJSON geometry, with the
// shortest numbers that read back the same. M goes in a member of its own,
// "measures", with one number for each vertex, which AppendGeoJSON reads back.
func ToGeoJSON(dst, wkb []byte) ([]byte, error) {
	_, err := Inspect(wkb)
	if err != nil {
		return dst, err
	}
	_, d := splitCode(le.Uint32(wkb[1:]))
	w := writer{rest: wkb, json: true, size: d.vertexSize(), ordinates: (d &^ hasM).ordinates()}
	dst = w.geometry(dst)
	if d&hasM == 0 {
		return dst, nil
	}
	dst = append(dst[:len(dst)-1], `,"`+measuresMember+`":[`...)
	start := len(dst)
	err = Parts(wkb, func(p Part) bool {
		for v := p.vertices; len(v) > 0; v = v[p.size:] {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = appendOrdinate(dst, v[p.size-floatSize:])
		}
		return true
	})
	return append(dst, "]}"...), err
}

// ToWKT appends little-endian ISO WKB as ISO WKT, with the shortest numbers that
// read back the same.
func ToWKT(dst, wkb []byte) ([]byte, error) {
	_, err := Inspect(wkb)
	if err != nil {
		return dst, err
	}
	_, d := splitCode(le.Uint32(wkb[1:]))
	w := writer{rest: wkb, size: d.vertexSize(), ordinates: d.ordinates()}
	return w.geometry(dst), nil
}

func appendOrdinate(dst, wkb []byte) []byte { return number.Append(dst, floatAt(wkb)) }

// writer prints WKB that Inspect has passed. WKT and GeoJSON nest alike.
type writer struct {
	rest            []byte
	json            bool
	size, ordinates int
}

func (w *writer) pick(wkt, json string) string {
	if w.json {
		return json
	}
	return wkt
}

func (w *writer) geometry(dst []byte) []byte {
	kind, d := splitCode(le.Uint32(w.rest[1:]))
	w.rest = w.rest[headerSize:]
	if w.json {
		dst = append(append(append(dst, `{"type":"`...), typeNames[kind]...), `","`...)
		dst = append(append(dst, bodyName(kind)...), `":`...)
		return append(w.body(dst, kind), '}')
	}
	for _, letter := range []byte(typeNames[kind]) {
		dst = append(dst, letter&^0x20)
	}
	if d != 0 {
		dst = append(append(dst, ' '), dimsTags[d]...)
	}
	return w.body(append(dst, ' '), kind)
}

func (w *writer) body(dst []byte, kind uint32) []byte {
	count := uint32(1)
	if kind != typePoint {
		count, w.rest = le.Uint32(w.rest), w.rest[countSize:]
	} else if isEmptyPoint(w.rest) {
		count, w.rest = 0, w.rest[w.size:]
	}
	if count == 0 {
		return append(dst, w.pick("EMPTY", "[]")...)
	}
	dst = append(dst, w.pick("(", "[")[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, w.pick(", ", ",")...)
		}
		switch {
		case kind == typeLineString && w.json:
			dst = append(w.vertex(append(dst, '[')), ']')
		case kind == typePoint, kind == typeLineString:
			dst = w.vertex(dst)
		case kind == typePolygon:
			dst = w.body(dst, typeLineString)
		case kind == typeCollection:
			dst = w.geometry(dst)
		default:
			w.rest = w.rest[headerSize:]
			dst = w.body(dst, memberType(kind))
		}
	}
	return append(dst, w.pick(")", "]")[0])
}

func (w *writer) vertex(dst []byte) []byte {
	for i := range w.ordinates {
		if i > 0 {
			dst = append(dst, w.pick(" ", ",")[0])
		}
		dst = appendOrdinate(dst, w.rest[i*floatSize:])
	}
	w.rest = w.rest[w.size:]
	return dst
}
