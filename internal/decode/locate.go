package decode

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/schemas"
)

// maxSearchDepth is how far into nested objects the usual names are looked for.
const maxSearchDepth = 4

// maxPathBytes limits the paths that a format names, since each dot costs a pass over the fields.
const maxPathBytes = 1024

var errNoGeometry = errors.New(
	"no field has a usual name such as geometry, or lon and lat: name the fields with --geometry, or --x and --y")

// locator makes a shape of a message's fields, by finding the geometry among them.
type locator struct {
	format  schemas.Format
	builder shapeBuilder
	// nested holds the children of the objects that have been looked into.
	nested     []field.Field
	srids      srids
	crs        crsMember
	raw, paths []byte
	// last has the names of the last object searched at each depth.
	last [maxSearchDepth + 1]knownNames
}

// knownNames spares the look-ups for an object with the same names as the one before.
type knownNames struct {
	names []string
	usual geofield.Usual
}

func (k *knownNames) usualAmong(fields []field.Field) *geofield.Usual {
	same := len(fields) == len(k.names)
	for i := 0; same && i < len(fields); i++ {
		same = k.names[i] == string(fields[i].Name)
	}
	if !same {
		k.names, k.usual = slices.Grow(k.names[:0], len(fields))[:len(fields)], geofield.Usual{}
		for i := range fields {
			if name := fields[i].Name; k.names[i] != string(name) {
				k.names[i] = string(name)
			}
			k.usual.See(i, fields[i].Name)
		}
	}
	return &k.usual
}

func newLocator(format schemas.Format) (locator, error) {
	if err := geofield.Validate(format); err != nil {
		return locator{}, err
	}
	if format.X+format.Y+format.Z != "" && (format.X == "" || format.Y == "") {
		return locator{}, errors.New("give both --x and --y")
	}
	if len(format.Geometry+format.X+format.Y+format.Z+format.LatLon+format.LonLat) > maxPathBytes {
		return locator{}, fmt.Errorf("the names of the geometry's fields are longer than %d bytes", maxPathBytes)
	}
	return locator{format: format}, nil
}

func (l *locator) unaided() bool { return !geofield.Named(l.format) }

// found is a geometry, null if wkb is empty, and where it was.
type found struct {
	wkb []byte
	crs schemas.CRS
	// spent are the fields that hold nothing but the geometry.
	spent [3]*field.Field
	// path names the objects around a nested geometry, each with a dot after it.
	path []byte
}

// shapeOf returns the shape of a message, which must mention a geometry, if only a null one.
func (l *locator) shapeOf(fields []field.Field) (*schemas.Shape, error) {
	g, err := l.locate(fields)
	if err != nil {
		return nil, err
	}
	return l.build(fields, &g), nil
}

// build makes attributes of the fields that the geometry has not spent.
func (l *locator) build(fields []field.Field, g *found) *schemas.Shape {
	l.builder.reset()
	l.builder.setGeometry(g.wkb)
	l.builder.shape.CRS = g.crs
	for i := range fields {
		if !slices.Contains(g.spent[:], &fields[i]) {
			l.builder.addField(&fields[i])
		}
	}
	return &l.builder.shape
}

var errNoField = errors.New("the message has no field")

func (l *locator) locate(fields []field.Field) (found, error) {
	if len(fields) > field.Max {
		return found{}, field.ErrTooMany
	}
	dst := l.builder.wkb[:0]
	l.nested, l.paths = l.nested[:0], l.paths[:0]
	if l.unaided() {
		return l.searchAll(dst, fields)
	}
	var named [6]*field.Field
	for i, path := range [...]string{l.format.Geometry, l.format.X, l.format.Y, l.format.Z, l.format.LatLon, l.format.LonLat} {
		if path == "" {
			continue
		}
		// A message may leave out a height that it does not know.
		named[i] = l.follow(fields, path)
		if named[i] == nil && path != l.format.Z {
			return found{}, fmt.Errorf("%w %s", errNoField, path)
		}
	}
	if named[0] != nil {
		return l.geometryOf(dst, named[0], 0)
	}
	if pair := cmp.Or(named[4], named[5]); pair != nil {
		return l.pairOf(dst, pair, named[4] != nil)
	}
	return pointOf(dst, named[1], named[2], named[3])
}

func (l *locator) children(f *field.Field) []field.Field {
	start := len(l.nested)
	if isQuotedStruct(f) {
		f = &field.Field{Value: schemas.JSONValue(f.Value.Data())}
	}
	l.nested = f.AppendChildren(l.nested)
	return l.nested[start:]
}

// follow returns the field at a dotted path, the null that cuts the path short,
// or nil. A name may hold dots itself, and a number picks an array's element.
func (l *locator) follow(fields []field.Field, path string) *field.Field {
	if f := fieldNamed(fields, path); f != nil {
		return f
	}
	for dot := range len(path) {
		if path[dot] != '.' {
			continue
		}
		if f := fieldNamed(fields, path[:dot]); f != nil && f.IsNull() {
			return f
		} else if f != nil {
			return l.follow(l.children(f), path[dot+1:])
		}
	}
	return nil
}

func fieldNamed(fields []field.Field, name string) (alike *field.Field) {
	if len(fields) > 0 && fields[0].Name == nil {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(fields) {
			return &fields[i]
		}
		return nil
	}
	for i := range fields {
		if string(fields[i].Name) == name {
			return &fields[i]
		}
		if alike == nil && len(fields[i].Name) == len(name) && bytes.EqualFold(fields[i].Name, []byte(name)) {
			alike = &fields[i]
		}
	}
	return alike
}

// fieldAt returns nil for a negative i.
func fieldAt(fields []field.Field, i int) *field.Field {
	if i < 0 {
		return nil
	}
	return &fields[i]
}

// searchAll is search, and then looks for a pair of names such as stop_lon and stop_lat.
func (l *locator) searchAll(dst []byte, fields []field.Field) (found, error) {
	g, err := l.search(dst, fields, 0, true)
	if !errors.Is(err, errNoGeometry) {
		return g, err
	}
	lon, lat, ambiguous := geofield.Pair(len(fields), func(i int) []byte { return fields[i].Name })
	if lon < 0 {
		return g, cmp.Or(ambiguous, err)
	}
	return pointOf(dst, &fields[lon], &fields[lat], nil)
}

// search looks for the usual names: a geometry, then a pair of coordinates, then
// either inside an object. A bare x and y count only if planar is set, since in
// just any object they are as likely a velocity or a pixel.
func (l *locator) search(dst []byte, fields []field.Field, depth int, planar bool) (g found, err error) {
	usual := l.last[depth].usualAmong(fields)
	named, srid := fieldAt(fields, usual.Field(geofield.Geometry)), fieldAt(fields, usual.Field(geofield.SRID))
	x, y, z := usual.Point(planar || srid != nil)
	if named != nil {
		g, err = l.geometryOf(dst, named, depth)
	}
	switch {
	case named != nil && !givesWay(named, g.wkb):
	case x >= 0:
		g, err = pointOf(dst, &fields[x], &fields[y], height(fieldAt(fields, z)))
	default:
		inside, insideErr := l.searchInside(dst, fields, depth)
		if !errors.Is(insideErr, errNoGeometry) {
			return inside, insideErr
		}
		if place := fieldAt(fields, usual.Field(geofield.Place)); place != nil && place.IsNull() {
			return found{}, nil
		}
		if named == nil || depth > 0 && err != nil {
			return found{}, errNoGeometry
		}
	}
	if err == nil && srid != nil && srid.Value.Kind() == schemas.Int {
		g.crs, err = agreedCRS(g.crs, l.srids.crs(int(srid.Value.Int())))
	}
	return g, err
}

// givesWay reports whether a field with a geometry's name but no geometry yields to
// other fields: "shape" and "geography" are everyday words, and Debezium's point may have no WKB.
func givesWay(named *field.Field, wkb []byte) bool {
	everyday := bytes.EqualFold(named.Name, []byte("shape")) || bytes.EqualFold(named.Name, []byte("geography"))
	return len(wkb) == 0 && (everyday || named.IsNull() && string(named.Name) == "wkb")
}

// searchInside returns the one geometry that the objects among fields hold.
func (l *locator) searchInside(dst []byte, fields []field.Field, depth int) (found, error) {
	if IsTopology(fields) {
		return found{}, ErrTopoJSON
	}
	first, firstErr := found{}, errNoGeometry
	for i := range fields {
		if depth >= maxSearchDepth || !fields[i].IsObject() && !isQuotedStruct(&fields[i]) {
			continue
		}
		g, err := l.objectGeometry(first.after(dst), &fields[i], depth, false)
		start := len(l.paths)
		l.paths = append(append(append(l.paths, fields[i].Name...), '.'), g.path...)
		g.path = l.paths[start:]
		switch {
		case errors.Is(err, errNoGeometry):
		case err != nil:
			return found{}, err
		case len(first.wkb) == 0:
			first, firstErr = g, nil
		case len(g.wkb) > 0 && !bytes.Equal(g.wkb, first.wkb):
			return found{}, fmt.Errorf("both %s and %s hold a geometry: choose one with --geometry",
				first.place(), g.place())
		}
	}
	return first, firstErr
}

// after returns an empty buffer that does not overlap g, which was appended to dst.
func (g *found) after(dst []byte) []byte {
	if len(g.wkb) == 0 {
		return dst
	}
	return g.wkb[len(g.wkb):]
}

func (g *found) place() []byte { return bytes.TrimRight(g.path, ".") }
