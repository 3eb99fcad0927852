package schemas

// Format says how to read a source record. The zero Format reads GeoJSON.
type Format struct {
	Name string `json:"name,omitempty"`

	// Geometry, or X, Y and Z, name the column or the dotted path that holds the
	// shape. Left empty, the usual names are tried.
	Geometry string `json:"geometry,omitempty"`
	X        string `json:"x,omitempty"`
	Y        string `json:"y,omitempty"`
	Z        string `json:"z,omitempty"`
	// LatLon or LonLat instead names one that holds both coordinates in that order,
	// as in "(40.7, -73.9)".
	LatLon string `json:"latlon,omitempty"`
	LonLat string `json:"lonlat,omitempty"`

	// CRS applies to shapes that declare none of their own.
	CRS CRS `json:"crs,omitempty"`

	// PlanarEdges takes the edges of Debezium's geography values, which follow the globe, as
	// straight lines. Without it such lines and polygons are rejects.
	PlanarEdges bool `json:"planarEdges,omitzero"`

	// Columns name CSV's fields. Without them, each record starts with a header.
	Columns []string `json:"columns,omitempty"`
	// Delimiter separates CSV's fields, and Decimal is its decimal mark, "." or ",".
	Delimiter string `json:"delimiter,omitempty"`
	Decimal   string `json:"decimal,omitempty"`
	// Quotes is "none" if CSV's quotes are all text, or "strict" if one that starts a
	// field always encloses it. By default, ditto marks are told from such quotes.
	Quotes string `json:"quotes,omitempty"`
	// Padded marks CSV whose fields have spaces around them that are not data.
	Padded bool `json:"padded,omitzero"`

	// Corner is the lower left corner of the SpatialHadoop partition that the record
	// is from. A shape that starts left of it or below it is another partition's.
	Corner *[2]float64 `json:"corner,omitempty"`
}
