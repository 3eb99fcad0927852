package geoparquet

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/schemas"
)

// metadata is what a file says of its geometry columns.
type metadata struct {
	Primary string                `json:"primary_column"`
	Columns map[string]*geoColumn `json:"columns"`
}

type geoColumn struct {
	Encoding string `json:"encoding"`
	// CRS is absent for longitude and latitude, and null for an unknown system.
	CRS      jsontext.Value `json:"crs"`
	Edges    string         `json:"edges"`
	Covering struct {
		Box map[string][]string `json:"bbox"`
	} `json:"covering"`
}

// readMetadata reads the geo key, and adds the columns that have only Parquet's own
// GEOMETRY or GEOGRAPHY type to say what they are.
func readMetadata(file *parquet.File) (*metadata, error) {
	m := &metadata{}
	if text, ok := file.Lookup("geo"); ok {
		// GDAL and GeoPandas may write an extent with numbers that JSON lacks.
		text = regexp.MustCompile(`([\[,]\s*)(NaN|-?Infinity)\b`).ReplaceAllString(text, "${1}null")
		if err := json.Unmarshal([]byte(text), m); err != nil {
			return nil, fmt.Errorf("the geo metadata cannot be read: %w", err)
		}
	}
	if m.Columns == nil {
		m.Columns = map[string]*geoColumn{}
	}
	for _, column := range file.Root().Columns() {
		var typed geoColumn
		switch t := logicalType(column).(type) {
		case *format.GeometryType:
			typed.CRS = typeCRS(file, t.CRS)
		case *format.GeographyType:
			typed.CRS, typed.Edges = typeCRS(file, t.CRS), "spherical"
		default:
			continue
		}
		geo := cmp.Or(m.Columns[column.Name()], &geoColumn{Encoding: "WKB"})
		geo.Edges = cmp.Or(typed.Edges, geo.Edges)
		if geo.CRS == nil {
			geo.CRS = typed.CRS
		}
		m.Columns[column.Name()], m.Primary = geo, cmp.Or(m.Primary, column.Name())
	}
	return m, nil
}

// typeCRS turns the crs parameter of a Parquet type into what the geo key would hold.
func typeCRS(file *parquet.File, text string) jsontext.Value {
	if key, ok := strings.CutPrefix(text, "projjson:"); ok {
		found, _ := file.Lookup(key)
		text = cmp.Or(found, text)
	}
	switch text {
	case "", format.GeometryDefaultCRS:
		return nil
	case "srid:0":
		return jsontext.Value("null")
	}
	return jsontext.Value(strings.TrimPrefix(text, "srid:"))
}

// choose returns the geometry column to read, or nil if the shapes are elsewhere.
func (m *metadata) choose(asked schemas.Format) (string, *geoColumn) {
	if asked.X+asked.Y+asked.LatLon+asked.LonLat != "" {
		return "", nil
	}
	name := cmp.Or(asked.Geometry, m.Primary)
	return name, m.Columns[name]
}

// system returns the column's CRS. The user's stands in where the file names none that we know.
func (g *geoColumn) system(o Options) (schemas.CRS, error) {
	users := o.Format.CRS
	switch string(g.CRS) {
	case "":
		return cmp.Or(users, schemas.LonLat), nil
	case "null":
		return cmp.Or(users, schemas.Planar), nil
	}
	text := string(g.CRS)
	if unquoted, err := jsontext.AppendUnquote(nil, g.CRS); err == nil {
		text = string(unquoted)
	}
	declared, err := crs.Parse(text)
	if err != nil && users == schemas.Undeclared && crs.IsWKT(text) && o.DescribeWKT != nil {
		described, failed := o.DescribeWKT(text)
		if failed != nil {
			return "", fmt.Errorf("%w, with --crs. GDAL could not identify it: %w", err, failed)
		}
		return described, nil
	}
	if err != nil && users == schemas.Undeclared {
		return "", fmt.Errorf("%w, with --crs", err)
	}
	return cmp.Or(declared, users), nil
}

// isCovering reports whether a column holds nothing but g's boxes, which an index computes again.
func (g *geoColumn) isCovering(column *parquet.Column) bool {
	covering := slices.Collect(maps.Values(g.Covering.Box))
	for _, field := range column.Columns() {
		if !slices.ContainsFunc(covering, func(path []string) bool { return slices.Equal(path, field.Path()) }) {
			return false
		}
	}
	return !column.Leaf()
}
