package dataset

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// Formats are what Write takes, and the extensions of such files.
var Formats = []string{"csv", "geojsonl", "parquet"}

// Write writes the set in a format. w should be buffered.
func (s Set) Write(w io.Writer, format string) error {
	switch {
	case format == "csv" && !s.Synthetic():
		return s.unpack(func(text io.Reader) error {
			_, err := io.Copy(w, text)
			return err
		})
	case format == "csv":
		for _, c := range s.Columns {
			fmt.Fprint(w, c.Name, ",")
		}
		if s.X != "" {
			fmt.Fprintln(w, s.X+","+s.Y)
		} else {
			fmt.Fprintln(w, "wkt")
		}
		return s.writeLines(w, s.appendCSV)
	case format == "geojsonl":
		return s.writeLines(w, s.appendFeature)
	case format == "parquet":
		return s.writeParquet(w)
	}
	return fmt.Errorf("unknown format %q: choose from %v", format, Formats)
}

func (s Set) writeLines(w io.Writer, appendLine func(dst, wkb []byte, values []schemas.Value) ([]byte, error)) error {
	var line []byte
	return s.Each(func(wkb []byte, values []schemas.Value) (err error) {
		line, err = appendLine(line[:0], wkb, values)
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		return err
	})
}

// appendCSV serves the synthetic sets, whose values need no quotes.
func (s Set) appendCSV(dst, wkb []byte, values []schemas.Value) ([]byte, error) {
	for _, v := range values {
		dst = append(v.AppendText(dst), ',')
	}
	if s.X == "" {
		dst, err := geometry.ToWKT(append(dst, '"'), wkb)
		return append(dst, '"'), err
	}
	box, err := geometry.Inspect(wkb)
	dst = append(schemas.FloatValue(box.MinX).AppendText(dst), ',')
	return schemas.FloatValue(box.MinY).AppendText(dst), err
}

func (s Set) appendFeature(dst, wkb []byte, values []schemas.Value) ([]byte, error) {
	dst = append(dst, `{"type":"Feature","properties":`...)
	separator := byte('{')
	for i, v := range values {
		dst = append(append(dst, separator, '"'), s.Columns[i].Name...)
		dst, separator = v.AppendJSON(append(dst, '"', ':')), ','
	}
	dst, err := geometry.ToGeoJSON(append(dst, `},"geometry":`...), wkb)
	return append(dst, '}'), err
}

// writeParquet writes GeoParquet as most tools do: WKB, Snappy, and no covering.
func (s Set) writeParquet(w io.Writer) error {
	const geo = `{"version":"1.1.0","primary_column":"geometry","columns":{"geometry":{"encoding":"WKB","geometry_types":[]}}}`
	nodes := map[schemas.Kind]parquet.Node{
		schemas.Int: parquet.Int(64), schemas.Float: parquet.Leaf(parquet.DoubleType), schemas.Text: parquet.String(),
	}
	fields := parquet.Group{typing.GeometryColumn: parquet.Optional(parquet.Leaf(parquet.ByteArrayType))}
	for _, c := range s.Columns {
		fields[c.Name] = parquet.Optional(nodes[c.Kind])
	}
	schema := parquet.NewSchema("shapes", fields)
	position := map[string]int{}
	for i, field := range schema.Fields() {
		position[field.Name()] = i
	}
	out := parquet.NewWriter(w, schema, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(1<<16),
		parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1), parquet.KeyValueMetadata("geo", geo))
	rows := []parquet.Row{make(parquet.Row, len(fields))}
	set := func(name string, v parquet.Value) {
		defined := 1
		if v.IsNull() {
			defined = 0
		}
		rows[0][position[name]] = v.Level(0, defined, position[name])
	}
	err := s.Each(func(wkb []byte, values []schemas.Value) error {
		set(typing.GeometryColumn, parquet.ByteArrayValue(wkb))
		for i, v := range values {
			set(s.Columns[i].Name, parquetValue(v))
		}
		_, err := out.WriteRows(rows)
		return err
	})
	if err != nil {
		return err
	}
	return out.Close()
}

func parquetValue(v schemas.Value) parquet.Value {
	switch v.Kind() {
	case schemas.Int:
		return parquet.Int64Value(v.Int())
	case schemas.Float:
		return parquet.DoubleValue(v.Float())
	case schemas.Text:
		return parquet.ByteArrayValue(v.Data())
	default:
		return parquet.NullValue()
	}
}
