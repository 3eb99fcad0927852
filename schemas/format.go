package schemas

// Headers that the producer package sets. Other producers need none.
const (
	// FormatHeader holds a Format as JSON, which overrides the index's for that record.
	FormatHeader = "shapeloom-format"
	// PlaceHeader holds "file:line" of the record's first byte.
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

	// Columns, Delimiter and DecimalComma describe CSV.
	Columns      []string `json:"columns,omitempty"`
	Delimiter    string   `json:"delimiter,omitempty"`
	DecimalComma bool     `json:"decimalComma,omitempty"`
}
