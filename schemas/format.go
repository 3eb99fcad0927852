package schemas

// Headers that the producer package sets. Other producers need none.
const (
	// FormatHeader holds a Format as JSON, which overrides the index's for that record.
	FormatHeader = "shapeloom-format"
	// PlaceHeader holds "file:line" of the record's first byte, or "file:row" of its first row.
	PlaceHeader = "shapeloom-place"
)

// Format says how to read a source record. The zero Format reads GeoJSON.
type Format struct {
	Name string `json:"name,omitempty"`

	// Geometry, or X, Y and Z, name the column or the dotted path that holds the
	// shape. Left empty, the usual names are tried.
	Geometry string `json:"geometry,omitempty"`
	X        string `json:"x,omitempty"`
	Y        string `json:"y,omitempty"`
	Z        string `json:"z,omitempty"`

	// CRS applies to shapes that declare none of their own.
	CRS CRS `json:"crs,omitempty"`

	// Columns name CSV's fields. Without them, each record starts with a header.
	Columns []string `json:"columns,omitempty"`
	// Delimiter separates CSV's fields, and Decimal is its decimal mark, "." or ",".
	Delimiter string `json:"delimiter,omitempty"`
	Decimal   string `json:"decimal,omitempty"`
	// Padded marks CSV whose fields have spaces around them that are not data.
	Padded bool `json:"padded,omitzero"`

	// Corner is the lower left corner of the SpatialHadoop partition that the record
	// is from. A shape that starts left of it or below it is another partition's.
	Corner *[2]float64 `json:"corner,omitempty"`
}

// MaxRecordBytes limits one source record, and so one shape.
const MaxRecordBytes = 512 << 20

// PackedFormat names the format of typed sources, such as Parquet files and Go
// values. A record is one frame that holds each field's name as a frame, and then
// a frame for each wire row. A row's geometry may be any kind of WKB.
const PackedFormat = "shapes"
