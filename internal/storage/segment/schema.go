package segment

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// The places of the columns before the attributes.
const (
	geometryColumn = 0
	boxColumn      = 1 // xmin, then ymin, xmax and ymax
	firstAttribute = 5
)

// The places of the columns after the attributes, in typing.SystemColumns.
const (
	extraColumn = iota
	keyColumn
	partitionColumn
	offsetColumn
	timestampColumn
	rowColumn
	trailingColumns = len(typing.SystemColumns)
)

const (
	descriptionKey = "shapeloom"
	microsPerMilli = 1000
)

var boxEdges = [4]string{"xmin", "ymin", "xmax", "ymax"}

// description is what a segment says of itself beyond its Parquet schema.
type description struct {
	Version    int         `json:"version"`
	Attributes []attribute `json:"attributes"`
}

type attribute struct {
	Field string       `json:"field"`
	Type  schemas.Kind `json:"type"`
}

// JSONFields returns the attributes that a file of ours says are JSON. They are
// stored as strings: Delta has no such type, and Polars reads Parquet's as bytes.
func JSONFields(file *parquet.File) map[string]bool {
	var self description
	text, _ := file.Lookup(descriptionKey)
	_ = json.Unmarshal([]byte(text), &self) // any other file has none
	fields := map[string]bool{}
	for _, a := range self.Attributes {
		fields[a.Field] = a.Type == schemas.JSON
	}
	return fields
}

// element returns the Parquet schema of a column of that kind.
func element(name string, kind schemas.Kind) format.SchemaElement {
	e := format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Optional)}
	physical := format.ByteArray
	switch kind {
	case schemas.Bool:
		physical = format.Boolean
	case schemas.Int:
		physical = format.Int64
	case schemas.Float:
		physical = format.Double
	case schemas.Time:
		physical = format.Int64
		e.ConvertedType.Set(deprecated.TimestampMicros)
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case schemas.Date:
		physical = format.Int32
		e.ConvertedType.Set(deprecated.Date)
		e.LogicalType.Value = &format.DateType{}
	case schemas.Text, schemas.JSON:
		e.ConvertedType.Set(deprecated.UTF8)
		e.LogicalType.Value = &format.StringType{}
	case schemas.Null, schemas.Bytes:
	}
	e.Type.Set(physical)
	return e
}

// fileSchema returns the Parquet schema, depth first. Every column's highest
// definition level is 1, since bbox may be null but its edges may not.
func fileSchema(columns typing.Columns, system []typing.SystemColumn) []format.SchemaElement {
	optional := thrift.New(format.Optional)
	schema := []format.SchemaElement{
		{Name: "schema", NumChildren: thrift.New(int32(2 + len(columns) + len(system)))},
		element(typing.GeometryColumn, schemas.Bytes),
		{Name: typing.BoxColumn, RepetitionType: optional, NumChildren: thrift.New(int32(len(boxEdges)))},
	}
	for _, name := range boxEdges {
		schema = append(schema, format.SchemaElement{
			Name: name, RepetitionType: thrift.New(format.Required), Type: thrift.New(format.Float),
		})
	}
	for _, c := range columns {
		schema = append(schema, element(c.Name, c.Type))
	}
	for _, c := range system {
		e := element(c.Name, c.Type)
		if c.Narrow {
			e.Type.Set(format.Int32)
		}
		schema = append(schema, e)
	}
	return schema
}

// geoColumn is GeoParquet's account of the geometry column.
type geoColumn struct {
	Encoding string `json:"encoding"`
	// GeometryTypes stays empty, which means "any": a reader of the folder takes the
	// first file's list for all the files.
	GeometryTypes []string       `json:"geometry_types"`
	CRS           jsontext.Value `json:"crs,omitzero"`
	Covering      jsontext.Value `json:"covering"`
}

const covering = `{"bbox":{"xmin":["bbox","xmin"],"ymin":["bbox","ymin"],"xmax":["bbox","xmax"],"ymax":["bbox","ymax"]}}`

// newFooter describes a file whose attributes are those columns.
func newFooter(schema []format.SchemaElement, columns typing.Columns, system schemas.CRS, groups []format.RowGroup) (*format.FileMetaData, error) {
	pairs, err := keyValues(columns, system)
	if err != nil {
		return nil, err
	}
	footer := &format.FileMetaData{Version: 1, CreatedBy: "shapeloom version 1.0.0", Schema: schema, RowGroups: groups, KeyValueMetadata: pairs}
	for _, g := range groups {
		footer.NumRows += g.NumRows
	}
	for range columnPaths(schema) {
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	return footer, nil
}

// addSizes gives a row group the sizes of its chunks.
func addSizes(g *format.RowGroup) {
	for i := range g.Columns {
		g.TotalByteSize += g.Columns[i].MetaData.TotalUncompressedSize
		g.TotalCompressedSize += g.Columns[i].MetaData.TotalCompressedSize
	}
}

// keyValues returns the file's metadata: GeoParquet's and our own.
func keyValues(columns typing.Columns, system schemas.CRS) ([]format.KeyValue, error) {
	geometry := geoColumn{Encoding: "WKB", Covering: jsontext.Value(covering)}
	if system != schemas.LonLat {
		var err error
		geometry.CRS, err = crs.PROJJSON(system)
		if err != nil {
			return nil, err
		}
	}
	geo, err := json.Marshal(struct {
		Version string               `json:"version"`
		Primary string               `json:"primary_column"`
		Columns map[string]geoColumn `json:"columns"`
	}{"1.1.0", typing.GeometryColumn, map[string]geoColumn{typing.GeometryColumn: geometry}})
	if err != nil {
		return nil, err
	}
	self := description{Version: manifest.FormatVersion}
	for _, c := range columns {
		self.Attributes = append(self.Attributes, attribute{c.Field, c.Type})
	}
	own, err := json.Marshal(self)
	return []format.KeyValue{{Key: "geo", Value: string(geo)}, {Key: descriptionKey, Value: string(own)}}, err
}

// columnPaths returns the path of each column of a schema from fileSchema.
func columnPaths(schema []format.SchemaElement) (paths [][]string) {
	for _, e := range schema {
		switch {
		case !e.Type.Valid:
		case e.RepetitionType.V == format.Required:
			paths = append(paths, []string{typing.BoxColumn, e.Name})
		default:
			paths = append(paths, []string{e.Name})
		}
	}
	return paths
}
