package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// maxEnvelopeDepth is how far into a response its rows are looked for.
const maxEnvelopeDepth = 4

var errEsriJSON = errors.New("this is Esri JSON, not GeoJSON: read it with --format gdal, or ask the service for f=geojson")

// inspect tells from the file's first object, of n bytes, what kind of JSON it holds. It
// refuses the kinds that would be read as other shapes than they mean.
func (o *objects) inspect(ctx context.Context, n int) error {
	o.inspected = true
	var s jsonscan.Scanner
	s.Reset(o.rest[o.at:o.at+n], 0)
	members := field.AppendMembers(nil, &s)
	if o.format.Name == "" {
		o.format.Name = "json"
		if !geofield.Named(o.format) && (isGeoJSON(members) || s.Err() != nil && bytes.Contains(o.rest, []byte(`"Feature"`))) {
			o.format.Name = "geojson"
		}
	}
	has := func(name string) bool { return field.Find(members, name).Name != nil }
	switch {
	case decode.IsTopology(members):
		return decode.ErrTopoJSON
	case bytes.HasPrefix(field.Find(members, "geometryType").Value.Data(), []byte("esri")) && has("features"),
		o.in == collection && has("attributes") && has("geometry") && !has("type") && !geofield.Named(o.format):
		return errEsriJSON
	}
	if err := o.refuseEnvelope(ctx, n, members); err != nil {
		return err
	}
	if o.input.Layer != "" && o.alone && !o.layered {
		return fmt.Errorf("--layer names %q, and the file is not an object with such an array", o.input.Layer)
	}
	return nil
}

// isGeoJSON is lenient, so that a first feature with a fault does not decide against the rest.
func isGeoJSON(members []field.Field) bool {
	has := func(name string) bool { return field.Find(members, name).Name != nil }
	kind, properties := field.Find(members, "type").Value.Data(), field.Find(members, "properties")
	return has("type") && has("geometry") && properties.IsObject() ||
		bytes.EqualFold(kind, []byte("Feature")) || bytes.EqualFold(kind, []byte("FeatureCollection")) ||
		geometry.IsGeoJSONType(kind) && (has("coordinates") || has("geometries"))
}

// refuseEnvelope stops at a file that is one object around an array of rows, such as an
// API's response. Read as one row it would lie at its own position, if it has one.
// Several such objects may be pages, or rows that have lists, so they get a warning.
func (o *objects) refuseEnvelope(ctx context.Context, n int, members []field.Field) error {
	if o.in != topLevel || isGeoJSON(members) {
		return nil
	}
	format := o.format
	format.Name = "json"
	paths := rowArrays(ctx, format, members, 0)
	if len(paths) == 0 || geofield.Named(format) && holdsShape(ctx, format, o.rest[o.at:o.at+n]) {
		return nil
	}
	isLast := func() bool { return isBlank(o.rest[o.at+n:]) }
	ext := extension(o.path)
	several := ext == ".jsonl" || ext == ".ndjson"
	if err := o.until(func() bool { return several || !isLast() }); err != nil {
		return err
	}
	if several || !isLast() {
		slog.Warn("each object is read as one row: if they are pages of rows, give --layer "+paths[0], "file", o.name())
		return nil
	}
	return fmt.Errorf("the file is one object, with rows in %s: read them with --layer %s, "+
		"or name the object's own position with --geometry, or --x and --y", strings.Join(paths[:min(len(paths), 10)], " and in "), paths[0])
}

// rowArrays returns the dotted paths of the arrays that hold objects with a shape.
func rowArrays(ctx context.Context, format schemas.Format, members []field.Field, depth int) (paths []string) {
	for i := range members {
		m := &members[i]
		switch data := m.Value.Data(); {
		case geofield.RoleOf(m.Name) == geofield.Geometry, string(m.Name) == "geometries":
		case m.IsJSON('[') && bytes.IndexByte(data, '{') >= 0 && holdsShape(ctx, format, data):
			paths = append(paths, string(m.Name))
		case m.IsObject() && depth < maxEnvelopeDepth:
			for _, inner := range rowArrays(ctx, format, m.AppendChildren(nil), depth+1) {
				paths = append(paths, string(m.Name)+"."+inner)
			}
		}
	}
	return paths
}

// holdsShape reports whether a partitioner would find a geometry in a value.
func holdsShape(ctx context.Context, format schemas.Format, value []byte) bool {
	decoder, err := decode.New(format, decode.Options{})
	return err == nil && errors.Is(decoder.Decode(ctx, &schemas.Record{Value: value}, shapeFinder{}), errFound)
}

var errFound = errors.New("found a shape")

// shapeFinder is a Sink that ends a record at its first geometry.
type shapeFinder struct{}

func (shapeFinder) Reject(schemas.Reject) error { return nil }

func (shapeFinder) Shape(s *schemas.Shape) error {
	if s.Geometry != nil {
		return errFound
	}
	return nil
}
