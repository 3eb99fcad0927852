package export

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

type geoJSONEncoder struct {
	*aligner
	before, after string   // each Feature's members
	keys          [][]byte // quoted, with their colons
	id            int      // the value that is also the Feature's id, or -1
}

func newGeoJSON(w io.Writer, t Table, collection bool) Writer {
	names, out := t.names(), &text{w: w}
	shared := geoJSONEncoder{before: `{"type":"Feature",` + crsMember(t.CRS), after: "}\n", id: idColumn(names)}
	if collection {
		out.head = []byte(`{"type":"FeatureCollection",` + crsMember(t.CRS) + `"features":[`)
		out.tail, out.separator = []byte("\n]}\n"), len(",")
		shared.before, shared.after = ",\n"+`{"type":"Feature",`, "}"
	}
	for _, name := range names {
		shared.keys = append(shared.keys, appendKey(nil, name))
	}
	out.newEncoder = func() Encoder {
		e := shared
		e.aligner = newAligner(t)
		return &e
	}
	return out
}

// idColumn finds where a Feature's id was stored: in id, or in id_1 if a
// property had taken that name.
func idColumn(names []string) int {
	id := slices.Index(names, "id")
	if second := slices.Index(names, "id_1"); id >= 0 && second >= 0 {
		return second
	}
	return id
}

// crsMember states any system but RFC 7946's, as GeoJSON did before it and as GDAL still reads.
func crsMember(crs schemas.CRS) string {
	if crs == schemas.LonLat {
		return ""
	}
	name := string(crs)
	if code, ok := strings.CutPrefix(name, "EPSG:"); ok {
		name = "urn:ogc:def:crs:EPSG::" + code
	} else if crs == schemas.Planar {
		name = `LOCAL_CS["Undefined Cartesian SRS"]` // GDAL takes a name that it does not know for degrees
	}
	return `"crs":{"type":"name","properties":{"name":` + string(schemas.StringValue(name).AppendJSON(nil)) + "}},"
}

func (e *geoJSONEncoder) Append(chunk []byte, row *schemas.Row, distance float64) (_ []byte, err error) {
	values := e.alignText(row, distance)
	chunk = append(chunk, e.before...)
	if e.id >= 0 && isID(values[e.id]) {
		chunk = append(values[e.id].AppendJSON(append(chunk, `"id":`...)), ',')
	}
	chunk = append(chunk, `"geometry":`...)
	if row.Geometry == nil {
		chunk = append(chunk, "null"...)
	} else {
		chunk, err = geometry.ToGeoJSON(chunk, row.Geometry)
	}
	if err != nil {
		return nil, err
	}
	chunk = append(chunk, `,"properties":{`...)
	for i, v := range values {
		chunk = append(v.AppendJSON(append(chunk, e.keys[i]...)), ',')
	}
	return append(closeObject(appendMembers(chunk, e.unlisted)), e.after...), nil
}

// isID reports whether v is written as a string or a number.
func isID(v schemas.Value) bool {
	if v.Kind() == schemas.JSON {
		return bytes.ContainsAny(v.Data()[:1], `"-0123456789`)
	}
	return v.Kind() != schemas.Null && v.Kind() != schemas.Bool
}

func appendKey(dst []byte, name string) []byte {
	return append(schemas.StringValue(name).AppendJSON(dst), ':')
}

// appendMembers leaves a comma after each member, and closeObject drops the last.
func appendMembers(dst []byte, attributes []schemas.Attribute) []byte {
	for _, a := range attributes {
		dst = append(a.Value.AppendJSON(appendKey(dst, a.Name)), ',')
	}
	return dst
}

func closeObject(dst []byte) []byte { return append(bytes.TrimSuffix(dst, []byte(",")), '}') }

func objectOf(attributes []schemas.Attribute) []byte {
	return closeObject(appendMembers([]byte{'{'}, attributes))
}
