package table

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"math"
	"strconv"
	"time"
	"uuid"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// structType is a Delta schema.
type structType struct {
	Type   string        `json:"type"`
	Fields []structField `json:"fields"`
}

type structField struct {
	Name     string         `json:"name"`
	Type     jsontext.Value `json:"type"`
	Nullable bool           `json:"nullable"`
	Metadata struct{}       `json:"metadata"`
}

var deltaTypes = map[schemas.Kind]string{
	schemas.Bool: "boolean", schemas.Int: "long", schemas.Float: "double", schemas.Time: "timestamp",
	schemas.Date: "date", schemas.Text: "string", schemas.JSON: "string", schemas.Bytes: "binary",
}

func field(name, primitive string) structField {
	return structField{Name: name, Type: jsontext.Value(strconv.Quote(primitive)), Nullable: true}
}

// schema returns the Delta schema of s's segments.
func (l *actionList) schema(s *Snapshot) string {
	box := l.nested(structType{"struct", []structField{
		field("xmin", "float"), field("ymin", "float"), field("xmax", "float"), field("ymax", "float"),
	}})
	fields := []structField{
		field(typing.GeometryColumn, "binary"),
		{Name: typing.BoxColumn, Type: jsontext.Value(box), Nullable: true},
	}
	for _, c := range s.State.Columns {
		if c.Type != schemas.Null {
			fields = append(fields, field(c.Name, deltaTypes[c.Type]))
		}
	}
	for _, c := range typing.SystemColumns {
		primitive := deltaTypes[c.Type]
		if c.Narrow {
			primitive = "integer"
		}
		fields = append(fields, field(c.Name, primitive))
	}
	return l.nested(structType{"struct", fields})
}

func (l *actionList) putMetadata(s *Snapshot) {
	id := sha256.Sum256([]byte(s.Settings.ID)) // Delta wants a GUID
	l.put(action{Metadata: &metadata{
		ID:            uuid.UUID(id[:16]).String(),
		Format:        fileFormat{Provider: "parquet"},
		Schema:        l.schema(s),
		Configuration: map[string]string{formatVersionKey: strconv.Itoa(manifest.FormatVersion)},
	}})
}

// statistics are what other engines skip files by. We read the segment tag instead.
type statistics struct {
	NumRecords int64  `json:"numRecords"`
	Min        bounds `json:"minValues"`
	Max        bounds `json:"maxValues"`
	// NullCount is what Spark needs before it trusts a bound.
	NullCount nullCounts `json:"nullCount"`
	// TightBounds is false: the extent bounds each edge of bbox, but the least
	// xmax, say, is not known.
	TightBounds bool `json:"tightBounds"`
}

type bounds struct {
	Box       *schemas.Box `json:"bbox,omitzero"`
	Timestamp string       `json:"_timestamp,omitzero"`
}

type nullCounts struct {
	Box       *schemas.Box `json:"bbox,omitzero"`
	Timestamp *int         `json:"_timestamp,omitzero"`
}

func statisticsOf(s manifest.Segment) statistics {
	stats := statistics{NumRecords: s.Rows}
	stats.NullCount.Timestamp = new(0)
	if !s.Extent.IsEmpty() { // then every row has a box, since those without have a cell of their own
		stats.NullCount.Box = &schemas.Box{}
		stats.Min.Box = corner(s.Extent.MinX, s.Extent.MinY, -1)
		stats.Max.Box = corner(s.Extent.MaxX, s.Extent.MaxY, +1)
	}
	stats.Min.Timestamp, stats.Max.Timestamp = timestamp(s.MinTime), timestamp(s.MaxTime)
	return stats
}

// corner returns a point as a box of floats, rounded towards sign, or nil if a
// float cannot bound it: JSON has no infinity.
func corner(x, y float64, sign int) *schemas.Box {
	round := func(v float64) float64 {
		f := float32(v)
		if (v-float64(f))*float64(sign) > 0 {
			f = math.Nextafter32(f, float32(math.Inf(sign)))
		}
		return float64(f)
	}
	if max(math.Abs(x), math.Abs(y)) > math.MaxFloat32 {
		return nil
	}
	x, y = round(x), round(y)
	return &schemas.Box{MinX: x, MinY: y, MaxX: x, MaxY: y}
}

// timestamp returns "" for a year that other engines cannot parse.
func timestamp(millis int64) string {
	t := time.UnixMilli(millis).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return ""
	}
	return t.Format("2006-01-02T15:04:05.000Z")
}
