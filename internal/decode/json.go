package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// jsonReader reads plain JSON objects.
type jsonReader struct {
	sequence sequence
	scanner  jsonscan.Scanner
	fields   []field.Field
	locator  locator
	geoJSON  geoJSONReader
}

func newJSONReader(format schemas.Format, _ Options) (reader, error) {
	locator, err := newLocator(format)
	return &jsonReader{locator: locator}, err
}

func (r *jsonReader) read(_ context.Context, record *schemas.Record, sink Sink) error {
	return r.sequence.read(record, 0, sink, r)
}

func (r *jsonReader) readObject(q *sequence, data []byte, start int) (end int, err error) {
	r.scanner.Reset(data, start)
	r.fields = field.AppendMembers(r.fields[:0], &r.scanner)
	if err := r.scanner.Err(); err != nil {
		return q.rejectObject(data, start, err)
	}
	if r.locator.unaided() && isGeoJSON(r.fields) {
		return r.geoJSON.readObject(q, data, start)
	}
	end = r.scanner.Offset()
	shape, err := r.locator.shapeOf(r.fields)
	switch {
	case err == nil:
		for i := range shape.Attributes {
			shape.Attributes[i].Value = nullIfNaN(shape.Attributes[i].Value)
		}
	case r.locator.unaided() && isForDebezium(q.record, r.fields):
		err = errDebezium
	case errors.Is(err, errNoGeometry):
		err = withHint(err, r.fields)
	}
	return end, q.deliver(start, end, shape, err)
}

// withHint points to the rows of a response such as {"data":[{...},{...}]}, or to a pair of coordinates.
func withHint(err error, fields []field.Field) error {
	for i := range fields {
		f := &fields[i]
		if f.IsJSON('[') && bytes.TrimSpace(f.Value.Data()[1:])[0] == '{' {
			return fmt.Errorf("%w; if the rows are in %.40q, read a file of this with --layer %[2]q", err, f.Name)
		}
		if hint := geofield.PairHint(string(f.Name), f.Value.Data()); hint != "" {
			return fmt.Errorf("%w; %s", err, hint)
		}
	}
	return err
}

// ErrTopoJSON refuses a topology, whose geometries look like GeoJSON's and have other coordinates.
var ErrTopoJSON = errors.New("this is TopoJSON: read a file of it with --format gdal")

// IsTopology reports whether fields are the members of a TopoJSON topology.
func IsTopology(fields []field.Field) bool {
	return string(field.Find(fields, "type").Value.Data()) == "Topology" && field.Find(fields, "objects").Name != nil
}

func isGeoJSON(fields []field.Field) bool {
	switch kind := field.Find(fields, "type").Value.Data(); string(kind) {
	case "Feature":
		return field.Find(fields, "geometry").Name != nil && field.Find(fields, "properties").Name != nil
	case "FeatureCollection":
		return field.Find(fields, "features").Name != nil
	default:
		return isGeoJSONGeometry(fields)
	}
}

func isGeoJSONGeometry(fields []field.Field) bool {
	return geometry.IsGeoJSONType(field.Find(fields, "type").Value.Data()) &&
		(field.Find(fields, "coordinates").Name != nil || field.Find(fields, "geometries").Name != nil)
}

// jsonSchemaReader reads JSON in Confluent's framing. JSON describes itself, so
// the registry is not asked.
type jsonSchemaReader struct{ jsonReader }

func newJSONSchemaReader(format schemas.Format, _ Options) (reader, error) {
	locator, err := newLocator(format)
	return &jsonSchemaReader{jsonReader{locator: locator}}, err
}

func (r *jsonSchemaReader) read(_ context.Context, record *schemas.Record, sink Sink) error {
	framed, err := registry.Unframe(record.Header(registry.ValueHeader), record.Value)
	if err != nil {
		return rejectRecord(record, sink, err)
	}
	return r.sequence.read(record, len(record.Value)-len(framed.Body), sink, &r.jsonReader)
}
