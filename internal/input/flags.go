package input

import (
	"archive/zip"
	"fmt"
	"slices"
)

// checkFlags refuses a flag that applies to none of the sources. Among files of
// several formats, each takes the flags that are for it.
func (in Options) checkFlags(sources ...source) error {
	f := in.Format
	for _, flag := range []struct {
		name    string
		given   bool
		applies func(source) bool
		to      string
	}{
		{"--encoding", in.Encoding != "", func(s source) bool { return s.mayBeText() || in.recodes(s.path) }, "text files and Shapefiles"},
		{"--skip", in.Skip > 0, source.mayBeText, "text files"},
		{"--delimiter", f.Delimiter != "", source.mayBeCSV, "CSV"},
		{"--decimal", f.Decimal != "", source.mayBeCSV, "CSV"},
		{"--quotes", f.Quotes != "", source.mayBeCSV, "CSV"},
		{"--columns", f.Columns != nil, source.mayBeCSV, "CSV"},
		{"--layer", in.Layer != "", source.mayHaveLayers, "archives, JSON and the formats that GDAL reads"},
		{"--planar-edges", in.PlanarEdges, source.mayDeclareEdges, "Parquet and the formats that GDAL reads"},
		{"--format", f.Name != "", source.isFile, "files, not to an index"},
		{"--geometry", f.Geometry != "", source.mayBeTable, "tables and JSON objects"},
		{"each of --latlon and --lonlat", f.LatLon+f.LonLat != "", source.mayBeTable, "tables and JSON objects"},
		{"each of --x, --y and --z", f.X+f.Y+f.Z != "", source.mayBeTable, "tables and JSON objects"},
	} {
		if flag.given && len(sources) > 0 && !slices.ContainsFunc(sources, flag.applies) {
			return fmt.Errorf("%s applies only to %s, and would do nothing here: leave it out", flag.name, flag.to)
		}
	}
	return nil
}

func (s source) isFile() bool { return !s.index }

func (s source) mayBeText() bool {
	return s.isFile() && s.format.Name != parquetFormat && s.format.Name != gdalFormat
}

func (s source) mayBeCSV() bool {
	return s.mayBeText() && s.mayBeTable() && s.format.Name != "json"
}

// mayBeTable is false for the formats that fix where the shape is.
func (s source) mayBeTable() bool {
	return s.isFile() && s.format.Name != "geojson" && s.format.Name != "wkb" && !slices.Contains(lineFormats, s.format.Name)
}

func (s source) mayHaveLayers() bool {
	return s.isFile() && (slices.Contains([]string{"", "json", "geojson", gdalFormat, zipFormat}, s.format.Name))
}

func (s source) mayDeclareEdges() bool {
	return s.isFile() && slices.Contains([]string{"", parquetFormat, gdalFormat, zipFormat}, s.format.Name)
}

// checkFlagsAs checks a lone source again, once its first bytes have told its format.
func (f *file) checkFlagsAs(format string) error {
	if !f.alone {
		return nil
	}
	known := f.source
	known.format.Name = format
	return f.input.checkFlags(known)
}

// checkMemberFlags checks a lone archive again, once its members are known.
func (f *file) checkMemberFlags(members []*zip.File) error {
	if !f.alone {
		return nil
	}
	var sources []source
	for _, member := range members {
		sources = append(sources, f.memberSource(member))
	}
	return f.input.checkFlags(sources...)
}
