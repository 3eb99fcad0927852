// Package geoparquet reads other people's Parquet files as shapes: GeoParquet of
// every version and encoding, and plain tables. It does not check geometries or
// text, and knows nothing of Kafka or of a segment's tree.
package geoparquet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

// File is an open Parquet file. Several Readers can read it at the same time.
type File struct {
	// Format holds the CRS that the file declares. If its shapes are in ordinary
	// columns, it names those, and a Reader leaves them among the attributes.
	Format schemas.Format
	// Names are the attributes' names, in order.
	Names []string

	file       *parquet.File
	attributes []*node
	geometry   *node
	// native is the WKB type of a geometry that is stored as coordinates, or 0.
	native uint32
	// spherical is set if edges follow the globe.
	spherical bool
}

// Options say how to read a file.
type Options struct {
	// Format may name a geometry or coordinates, which overrides what the file says.
	// Its CRS applies if the file names none.
	Format schemas.Format
	// TimeColumns name the text columns that hold times as GDAL prints them.
	TimeColumns []string
	// DescribeWKT, if set, is asked about a CRS in WKT that states no code.
	DescribeWKT func(wkt string) (schemas.CRS, error)
}

// Open reads a file's footer.
func Open(r io.ReaderAt, size int64, o Options) (f *File, err error) {
	defer recoverDamage(&err)
	f = &File{Format: o.Format}
	f.file, err = parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), lenientCodecs())
	if err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	meta, err := readMetadata(f.file)
	if err != nil {
		return nil, err
	}
	name, geo := meta.choose(o.Format)
	isJSON := segment.JSONFields(f.file)
	for _, column := range f.file.Root().Columns() {
		switch {
		case geo != nil && column.Name() == name:
			f.geometry = newNode(column)
		case geo == nil || !geo.isCovering(column):
			n := newNode(column)
			if isJSON[n.name] && n.isBinary() {
				n.convert = plainly(jsonValue)
			} else if slices.Contains(o.TimeColumns, n.name) && n.isBinary() {
				n.convert = plainly(printedTime)
			}
			f.Names, f.attributes = append(f.Names, n.name), append(f.attributes, n)
		}
	}
	f.Names = field.DistinctNames(f.Names)
	if geo == nil {
		err = f.locate()
	} else {
		err = f.describe(name, geo, o)
	}
	if err == nil && f.Format.X == "" && o.Format.Z != "" {
		err = errors.New("--z goes with --x and --y, and the shapes here are in a geometry column: leave it out, or give all three")
	}
	return f, err
}

func (f *File) describe(name string, geo *geoColumn, o Options) (err error) {
	if f.geometry == nil {
		return fmt.Errorf("the geo metadata describes a column %q that the file lacks", name)
	}
	f.Format.Geometry, f.spherical = "", geo.Edges != "" && geo.Edges != "planar"
	f.Format.CRS, err = geo.system(o)
	if err != nil {
		return err
	}
	switch wkbType := uint32(slices.Index(nativeEncodings, geo.Encoding) + 1); {
	case f.geometry.isNative(wkbType):
		f.native = wkbType + 1000*uint32(f.geometry.dimension())
	case !strings.EqualFold(geo.Encoding, "WKB") || !f.geometry.isBinary():
		return fmt.Errorf("the column %q is not stored as its encoding %q asks", name, geo.Encoding)
	}
	return nil
}

func (f *File) nextGeometry(r *rowReader) []byte {
	switch {
	case f.native != 0:
		return r.nativeGeometry(f.geometry, f.native)
	case f.geometry != nil:
		return r.next(f.geometry.first).ByteArray()
	}
	return nil
}

// HasSphericalEdges reports whether the file's edges follow the globe and any shape has
// one. It reads the geometries up to the first such, since a file need not list their types.
func (f *File) HasSphericalEdges() (found bool, err error) {
	defer recoverDamage(&err)
	return f.spherical && slices.ContainsFunc(f.file.RowGroups(), f.hasEdges), nil
}

// hasEdges passes over what cannot be read, which a Reader will report.
func (f *File) hasEdges(group parquet.RowGroup) bool {
	r := newRowReader(group)
	defer r.close()
	var wkb []byte
	for row := int64(0); row < group.NumRows() && r.err == nil; row++ {
		var err error
		r.scratch = r.scratch[:0]
		wkb, _, err = geometry.AppendWKB(wkb[:0], f.nextGeometry(r))
		if err == nil && geometry.HasEdges(wkb) {
			return true
		}
	}
	return false
}

// recoverDamage is needed because the Parquet library trusts what a file says of itself.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet file is damaged: %v", cause)
	}
}
