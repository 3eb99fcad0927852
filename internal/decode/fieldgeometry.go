package decode

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

var (
	errNotGeometry = errors.New("this is not GeoJSON, WKT, WKB or a pair of coordinates")
	errSpherical   = errors.New("it is a geography, whose edges follow the globe, and an index's are straight lines, which may cover other places. " +
		"Give --planar-edges to take them as straight")
)

// geometryOf reads a field that should hold a geometry, in whichever form.
func (l *locator) geometryOf(dst []byte, f *field.Field, depth int) (g found, err error) {
	switch kind := f.Value.Kind(); {
	case f.IsNull():
	case (f.IsObject() || isQuotedStruct(f)) && depth < maxSearchDepth:
		g, err = l.objectGeometry(dst, f, depth, true)
		if errors.Is(err, errNoGeometry) {
			err = errNotGeometry
		}
		return g, field.Blame(f, err)
	case isQuotedFeature(f) && depth < maxSearchDepth:
		return l.featureGeometry(dst, f, depth)
	case f.IsJSON('['):
		g, err = l.arrayPoint(dst, f)
	case kind == schemas.Text || kind == schemas.Bytes:
		g, err = l.encodedGeometry(dst, f.Value.Data())
		if f.Spherical && !l.format.PlanarEdges && geometry.HasEdges(g.wkb) {
			err = errSpherical
		}
	default:
		err = errNotGeometry
	}
	g.spent = [3]*field.Field{f}
	return g, field.Blame(f, err)
}

// isQuotedStruct reports whether f is Debezium's {wkb, srid} as JSON in a string, which is
// how a sink that has no structs stores it.
func isQuotedStruct(f *field.Field) bool {
	text := f.Value.Data()
	if f.Value.Kind() != schemas.Text || !bytes.HasPrefix(text, []byte("{")) || !bytes.Contains(text, []byte(`"wkb"`)) {
		return false
	}
	object, err := field.ParseJSON(text)
	if err != nil {
		return false
	}
	members := object.AppendChildren(nil)
	return field.Find(members, "wkb").Name != nil && !isGeoJSONGeometry(members)
}

// objectGeometry reads a GeoJSON geometry, Debezium's {wkb, srid}, or any object
// in which the usual names are found. The field is spent only if it is meant as
// a geometry and says nothing else.
func (l *locator) objectGeometry(dst []byte, f *field.Field, depth int, meant bool) (g found, err error) {
	members := l.children(f)
	known := []string{"srid"}
	if isGeoJSONGeometry(members) {
		l.raw = f.AppendJSON(l.raw[:0])
		g, err = l.geoJSONGeometry(dst, l.raw)
		meant, known = true, []string{"type", "coordinates", "geometries", "crs", "bbox"}
	} else {
		if field.Find(members, "wkb").Name != nil {
			meant, known = true, []string{"srid", "x", "y"}
		}
		g, err = l.search(dst, members, depth+1, meant || geofield.RoleOf(f.Name) == geofield.Place)
		if reference := field.Find(members, "spatialReference"); err == nil && reference.IsObject() {
			g.crs, err = agreedCRS(g.crs, l.esriCRS(reference))
		}
	}
	for i := range members {
		m := &members[i]
		meant = meant && (m.IsNull() || slices.Contains(g.spent[:], m) || slices.Contains(known, string(m.Name)))
	}
	g.spent = [3]*field.Field{}
	if meant {
		g.spent[0] = f
	}
	return g, err
}

// esriCRS reads the spatialReference beside the x and y of an Esri point.
func (l *locator) esriCRS(reference field.Field) schemas.CRS {
	const esriWebMercator, lastEPSGCode = 102100, 32767
	members := l.children(&reference)
	id := field.Find(members, "latestWkid").Value
	if id.Kind() != schemas.Int {
		id = field.Find(members, "wkid").Value
	}
	switch {
	case id.Kind() != schemas.Int:
		return schemas.Undeclared
	case id.Int() == esriWebMercator:
		return "EPSG:3857"
	case id.Int() > lastEPSGCode:
		return schemas.CRS(fmt.Sprint("ESRI:", id.Int()))
	}
	return l.srids.crs(int(id.Int()))
}

func (l *locator) geoJSONGeometry(dst, json []byte) (g found, err error) {
	var r geometry.GeoJSONReader
	r.Reset(json, 0)
	g.wkb = r.AppendGeometry(dst)
	r.End()
	if r.Err() != nil {
		return found{}, r.Err()
	}
	for _, m := range r.Foreign {
		if string(m.Name) == "crs" {
			r.Seek(m.Offset)
			g.crs, err = l.crs.parse(r.Skip())
		}
	}
	return g, err
}

// encodedGeometry reads WKB (raw, hex or base64), WKT, or GeoJSON in a string.
func (l *locator) encodedGeometry(dst, data []byte) (g found, err error) {
	var srid int
	switch text := bytes.TrimSpace(data); {
	case geofield.IsMissing(text):
	case data[0] <= 1:
		g.wkb, srid, err = geometry.AppendWKB(dst, data)
	case text[0] == '{':
		return l.geoJSONGeometry(dst, text)
	case text[0] == 'A': // in base64, both byte orders start so, and no WKT does
		l.raw, err = base64.StdEncoding.AppendDecode(l.raw[:0], text)
		if err != nil {
			return found{}, errNotGeometry
		}
		g.wkb, srid, err = geometry.AppendWKB(dst, l.raw)
	default:
		g.wkb, srid, err = geometry.AppendText(dst, text)
	}
	g.crs = l.srids.crs(srid)
	return g, err
}

// arrayPoint reads [x, y] or [x, y, z].
func (l *locator) arrayPoint(dst []byte, f *field.Field) (found, error) {
	switch e := l.children(f); len(e) {
	case 2:
		return pointOf(dst, &e[0], &e[1], nil)
	case 3:
		return pointOf(dst, &e[0], &e[1], &e[2])
	default:
		return found{}, errNotGeometry
	}
}

// pointOf makes a point, or a null geometry if x and y are both blank. z may be nil.
func pointOf(dst []byte, x, y, z *field.Field) (found, error) {
	g := found{spent: [3]*field.Field{x, y, z}}
	var c [3]geofield.Coordinate
	for axis, f := range g.spent {
		if f != nil && (f.Members != nil || !c[axis].Set(f.Value, geofield.Axis(axis))) {
			return found{}, notFinite(f)
		}
	}
	switch {
	case !c[0].Present && !c[1].Present:
		if c[2].Present {
			g.spent[2] = nil
		}
	case !c[0].Present:
		return found{}, notFinite(x)
	case !c[1].Present:
		return found{}, notFinite(y)
	case c[2].Present:
		g.wkb = geometry.AppendPointZ(dst, c[0].Value, c[1].Value, c[2].Value)
	default:
		g.wkb = geometry.AppendPoint(dst, c[0].Value, c[1].Value)
	}
	return g, nil
}

func notFinite(f *field.Field) error {
	return field.Blame(f, fmt.Errorf("%.40s is not a finite number", f.AppendJSON(nil)))
}

// height returns a field that is named z, unless it holds something other than a height.
func height(z *field.Field) *field.Field {
	var c geofield.Coordinate
	if z == nil || z.Members != nil || !c.Set(z.Value, geofield.AxisZ) {
		return nil
	}
	return z
}

// pairOf reads two coordinates in one text or array.
func (l *locator) pairOf(dst []byte, f *field.Field, latFirst bool) (found, error) {
	if f.IsObject() {
		return found{}, field.Blame(f, errors.New("this is an object, not a pair of coordinates: name it with --geometry"))
	}
	l.raw = f.Value.AppendText(l.raw[:0])
	c, err := geofield.ParsePair(l.raw, latFirst)
	g := found{spent: [3]*field.Field{f}}
	if err == nil && c[0].Present {
		g.wkb = geometry.AppendPoint(dst, c[0].Value, c[1].Value)
	}
	return g, field.Blame(f, err)
}
