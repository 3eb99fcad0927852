package main

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

// formatFlags say how to read a topic's records.
func formatFlags(flags *pflag.FlagSet, f *schemas.Format) {
	flags.StringVar(&f.Name, "format", "", "format of the records: "+strings.Join(decode.Formats(), ", ")+" (default geojson)")
	shapeFlags(flags, f)
	flags.BoolVar(&f.PlanarEdges, "planar-edges", false, "take the edges of Debezium's geography values as straight lines; stored with the index")
}

// inputFlags say how to read files.
func inputFlags(flags *pflag.FlagSet, in *producer.Input) {
	flags.StringVar(&in.Format.Name, "format", "", "format of the files: "+strings.Join(producer.Formats(), ", ")+" (default: detected)")
	shapeFlags(flags, &in.Format)
	flags.StringVar(&in.Encoding, "encoding", "", "encoding of text files and Shapefiles, such as windows-1252 (default UTF-8)")
	flags.IntVar(&in.Skip, "skip", 0, "`lines` to leave out at the top of each text file")
	flags.StringVar(&in.Layer, "layer", "", "`name` of the layer of a GeoPackage or geodatabase, the file in a zip, or the array in a JSON object to read")
	flags.BoolVar(&in.PlanarEdges, "planar-edges", false, "take edges that a file declares spherical as straight lines")
}

func shapeFlags(flags *pflag.FlagSet, f *schemas.Format) {
	flags.StringVar(&f.Geometry, "geometry", "", "`column` or dotted path that holds the geometry (default: the usual names)")
	flags.StringVar(&f.X, "x", "", "`column` or dotted path that holds the longitude or x")
	flags.StringVar(&f.Y, "y", "", "`column` or dotted path that holds the latitude or y")
	flags.StringVar(&f.Z, "z", "", "`column` or dotted path that holds the height")
	flags.StringVar(&f.LatLon, "latlon", "", "`column` or dotted path that holds both coordinates, latitude first")
	flags.StringVar(&f.LonLat, "lonlat", "", "`column` or dotted path that holds both coordinates, longitude first")
	flags.StringSliceVar(&f.Columns, "columns", nil, "`names` of the columns, for CSV that has no header")
	flags.StringVar(&f.Delimiter, "delimiter", "", "`character` between CSV's fields, or tab")
	flags.StringVar(&f.Quotes, "quotes", "", "`none` if CSV's quotes are text, or strict if they always enclose fields")
	flags.StringVar(&f.Decimal, "decimal", "", "decimal `mark` in CSV: . or ,")
}
