package schemas

import "time"

// Shape is a geometry and its attributes.
type Shape struct {
	// Geometry is little-endian ISO WKB, or nil for a null geometry. [Point] makes
	// one, and methods such as [Shape.Point] and [Shape.WKT] read it.
	Geometry []byte
	// CRS is what the input declared, if anything.
	CRS CRS
	// Attributes have distinct names.
	Attributes []Attribute
}

// Attribute is one named value of a shape.
type Attribute struct {
	Name  string
	Value Value
}

// Attribute returns the value with that name, or null.
func (s *Shape) Attribute(name string) Value {
	for _, a := range s.Attributes {
		if a.Name == name {
			return a.Value
		}
	}
	return Value{}
}

// SetAttribute replaces the value with that name, or adds one after the others.
func (s *Shape) SetAttribute(name string, value Value) {
	for i := range s.Attributes {
		if s.Attributes[i].Name == name {
			s.Attributes[i].Value = value
			return
		}
	}
	s.Attributes = append(s.Attributes, Attribute{name, value})
}

// CRS names a coordinate reference system: one of the constants, an authority
// code such as "EPSG:5070", or PROJJSON for a system without a code.
type CRS string

// The systems that shapeloom treats specially.
const (
	// Undeclared takes the index's CRS, whatever that is.
	Undeclared CRS = ""
	// LonLat is WGS 84 in degrees, longitude first. EPSG:4326 is written this way too.
	LonLat CRS = "OGC:CRS84"
	// Planar marks coordinates in an unknown system.
	Planar CRS = "none"
)

// Record is one record of the source topic.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Partition  int32
	Offset     Offset
	Timestamp  time.Time
}

// Header is a Kafka record header.
type Header struct {
	Key   string
	Value []byte
}

// Header returns the value of the record's last header with that key, or nil.
func (r *Record) Header(key string) (value []byte) {
	for _, h := range r.Headers {
		if h.Key == key {
			value = h.Value
		}
	}
	return value
}

// Origin says where in the source topic a row came from.
type Origin struct {
	Key       []byte
	Partition int32
	Offset    Offset
	// Timestamp is the record's, in milliseconds since 1970.
	Timestamp int64
	// Row is the place among the record's rows and rejects, from 0.
	Row int32
}

// Row is a shape in the index.
type Row struct {
	Shape
	Origin
}

// Reject is input that could not be read.
type Reject struct {
	// Place is the file and line, if the record came from a file.
	Place  string
	Reason string
	// Data is the record's value, or the part of it that held the shape.
	Data []byte
}

// Pair is one result of a job that is not spatial.
type Pair struct {
	Key   []byte `parquet:"key"`
	Value []byte `parquet:"value"`
}
