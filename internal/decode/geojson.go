package decode

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// geoJSONReader reads Features, FeatureCollections and bare geometries.
type geoJSONReader struct {
	sequence sequence
	scanner  geometry.GeoJSONReader
	builder  shapeBuilder
	// foreign are the members beside the properties, which are added after them
	// so that a property keeps its name in a clash.
	foreign []field.Field
	names   []byte
	crs     crsMember

	inCollection  bool
	collectionCRS schemas.CRS
}

func newGeoJSONReader(schemas.Format, Options) (reader, error) { return new(geoJSONReader), nil }

func (r *geoJSONReader) read(_ context.Context, record *schemas.Record, sink Sink) error {
	r.builder.wkb = reserve(r.builder.wkb, record.Value, '[')
	return r.sequence.read(record, 0, sink, r)
}

// outline is what the members of a GeoJSON object have shown it to be.
type outline struct {
	kind        []byte
	hasGeometry bool
	// The offsets of a collection's array of features.
	featuresStart, featuresEnd int
}

func (r *geoJSONReader) readObject(q *sequence, data []byte, start int) (end int, err error) {
	s := &r.scanner
	s.Reset(data, start)
	r.restart()
	var o outline
	for more := s.Open('{'); more; more = s.More('}') {
		r.readMember(q, data, &o)
		if o.kind != nil && string(o.kind) != "Feature" && geometry.IsGeoJSONType(o.kind) {
			r.restart()
			s.Seek(start)
			r.readGeometry("")
			return r.finish(q, data, start)
		}
	}
	switch {
	case s.Err() != nil && o.featuresStart > 0 && !r.inCollection:
		// Its features cannot stand alone, since they would lose its CRS.
		return len(data), q.reject(start, len(data), s.Err())
	case s.Err() != nil:
	case string(o.kind) == "Feature", o.kind == nil && o.hasGeometry:
	case string(o.kind) == "FeatureCollection" && o.featuresStart > 0:
		end = s.Offset()
		return end, r.readFeatures(q, data[:o.featuresEnd-1], o.featuresStart+1)
	case string(o.kind) == "FeatureCollection":
		s.Fail(errors.New(`a FeatureCollection needs an array of "features", and cannot be inside another`))
	case isForDebezium(q.record, r.foreign):
		s.Fail(errDebezium)
	default:
		s.Fail(errors.New(`the object has no GeoJSON "type" such as Feature or Point: for plain objects, use --format json`))
	}
	return r.finish(q, data, start)
}

func (r *geoJSONReader) restart() {
	r.builder.reset()
	r.foreign, r.names = r.foreign[:0], r.names[:0]
}

func (r *geoJSONReader) readMember(q *sequence, data []byte, o *outline) {
	s := &r.scanner
	name := s.Name()
	switch first := s.Peek(); {
	case string(name) == "type" && first == '"' && o.kind == nil:
		o.kind = s.Text()
	case string(name) == "properties" && first == '{':
		r.readProperties()
	case string(name) == "geometry" && o.hasGeometry:
		s.Fail(errors.New(`the Feature has two members named "geometry"`))
	case string(name) == "geometry" && first != 'n':
		o.hasGeometry = true
		r.readGeometry("geometry.")
	case string(name) == "geometry":
		o.hasGeometry = true
		s.Skip()
	case string(name) == "properties" && (first == 'n' || bytes.HasPrefix(data[s.Offset():], []byte("[]"))): // PHP's empty object
		s.Skip()
	case string(name) == "features" && first == '[' && string(o.kind) != "Feature" && o.featuresStart == 0 && !r.inCollection:
		// The features wait until the collection's CRS is known, which may come last.
		o.featuresStart = s.Offset()
		end, closed := q.extent(data, o.featuresStart)
		o.featuresEnd = end
		if !closed {
			s.Fail(errors.New("the FeatureCollection's array of features is not closed"))
		}
		s.Seek(end)
	default:
		r.readForeign("", name)
	}
}

func (r *geoJSONReader) readProperties() {
	s := &r.scanner.Scanner
	for more := s.Open('{'); more; more = s.More('}') {
		r.builder.add(s.Name(), nullIfNaN(field.ScanValue(s)))
		if len(r.builder.shape.Attributes) > field.Max {
			s.Fail(field.ErrTooMany)
		}
	}
}

func (r *geoJSONReader) readGeometry(prefix string) {
	s := &r.scanner
	r.builder.setGeometry(s.AppendGeometry(r.builder.wkb[:0]))
	end := s.Offset()
	for _, m := range s.Foreign {
		s.Seek(m.Offset)
		r.readForeign(prefix, m.Name)
	}
	s.Seek(end)
}

// readForeign reads a member that is neither geometry nor property, such as id.
func (r *geoJSONReader) readForeign(prefix string, name []byte) {
	s := &r.scanner.Scanner
	switch {
	case string(name) == "bbox" && s.Peek() == '[':
		s.Skip() // the index has its own
	case string(name) == "crs":
		declared, err := r.crs.parse(s.Skip())
		if err == nil {
			r.builder.shape.CRS, err = agreedCRS(r.builder.shape.CRS, declared)
		}
		if err != nil {
			s.Fail(err)
		}
	case len(r.foreign)+len(r.builder.shape.Attributes) >= field.Max:
		s.Fail(field.ErrTooMany)
	default:
		start := len(r.names)
		r.names = append(append(r.names, prefix...), name...)
		r.foreign = append(r.foreign, field.Field{Name: r.names[start:], Value: field.ScanValue(s)})
	}
}

func (r *geoJSONReader) readFeatures(q *sequence, data []byte, start int) error {
	r.inCollection, r.collectionCRS = true, r.builder.shape.CRS
	err := q.each(data, start, r, true)
	r.inCollection, r.collectionCRS = false, schemas.Undeclared
	return err
}

func (r *geoJSONReader) finish(q *sequence, data []byte, start int) (end int, err error) {
	if err := r.scanner.Err(); err != nil {
		return q.rejectObject(data, start, err)
	}
	for i := range r.foreign {
		if f := &r.foreign[i]; !r.repeatsID(f) {
			r.builder.addField(f)
		}
	}
	if r.builder.shape.CRS == schemas.Undeclared {
		r.builder.shape.CRS = r.collectionCRS
	}
	end = r.scanner.Offset()
	return end, q.deliver(start, end, &r.builder.shape, nil)
}

// repeatsID reports whether f is a Feature's id that its properties hold too.
func (r *geoJSONReader) repeatsID(f *field.Field) bool {
	return string(f.Name) == "id" && f.Value == r.builder.shape.Attribute("id") && f.Value.Kind() != schemas.Null
}

// agreedCRS returns the system that a shape declares in either of two places.
func agreedCRS(a, b schemas.CRS) (schemas.CRS, error) {
	if a == schemas.Undeclared {
		return b, nil
	}
	if b != schemas.Undeclared && b != a {
		return a, fmt.Errorf("the shape declares both %.40s and %.40s", a, b)
	}
	return a, nil
}

// crsMember reads the crs member of GeoJSON before RFC 7946, and remembers the last.
type crsMember struct {
	raw []byte
	crs schemas.CRS
	err error
}

func (m *crsMember) parse(raw []byte) (schemas.CRS, error) { return m.parseWith(raw, ParseCRSMember) }

func (m *crsMember) parseWith(raw []byte, parse func([]byte) (schemas.CRS, error)) (schemas.CRS, error) {
	if !bytes.Equal(raw, m.raw) {
		m.raw = append(m.raw[:0], raw...)
		m.crs, m.err = parse(raw)
	}
	return m.crs, m.err
}

// ParseCRSMember reads the value of a crs member, which may be absent.
func ParseCRSMember(raw []byte) (schemas.CRS, error) {
	var name string
	if len(raw) == 0 || json.Unmarshal(raw, &name) == nil {
		return crs.Parse(name)
	}
	var object struct {
		Properties struct {
			Name string         `json:"name"`
			Code jsontext.Value `json:"code"` // a number or a string
		} `json:"properties"`
	}
	switch err := json.Unmarshal(raw, &object); {
	case err == nil && strings.HasPrefix(object.Properties.Name, "LOCAL_CS["): // tied to no place on the globe
		return schemas.Planar, nil
	case err == nil && object.Properties.Name != "":
		return crs.Parse(object.Properties.Name)
	case err == nil && object.Properties.Code != nil:
		return crs.Parse(strings.Trim(string(object.Properties.Code), `"`))
	}
	if described := crs.FromPROJJSON(raw); described != schemas.Planar {
		return described, nil
	}
	return "", errors.New(`the "crs" member names no system, as {"type":"name","properties":{"name":"EPSG:5070"}} does`)
}
