// Package geoparquet reads other people's Parquet files as shapes: GeoParquet of
// every version and encoding, and plain tables. It does not check geometries or
// text, and knows nothing of Kafka or of a segment's tree.
package geoparquet

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

// File is an open Parquet file. Its row groups can be read at the same time.
type File struct {
	// Format holds the CRS that the file declares. If its shapes are in ordinary
	// columns, it names those, and Read leaves them among the attributes.
	Format schemas.Format
	// Spherical is set if edges follow the globe.
	Spherical bool
	// Names are the attributes' names, in order.
	Names []string

	file       *parquet.File
	attributes []*node
	geometry   *node
	// native is the WKB type of a geometry that is stored as coordinates, or 0.
	native uint32
}

// Open reads a file's footer. What asked names, a geometry or coordinates, overrides
// what the file says; its CRS applies if the file names none.
func Open(r io.ReaderAt, size int64, asked schemas.Format) (f *File, err error) {
	defer recoverDamage(&err)
	f = &File{Format: asked}
	if f.file, err = parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	meta, err := readMetadata(f.file)
	if err != nil {
		return nil, err
	}
	name, geo := meta.choose(asked)
	isJSON := segment.JSONFields(f.file)
	for _, column := range f.file.Root().Columns() {
		switch {
		case geo != nil && column.Name() == name:
			f.geometry = newNode(column)
		case geo == nil || !geo.isCovering(column):
			n := newNode(column)
			if isJSON[n.name] && n.isBinary() {
				n.convert = plainly(jsonValue)
			}
			f.Names, f.attributes = append(f.Names, n.name), append(f.attributes, n)
		}
	}
	f.Names = decode.DistinctNames(f.Names)
	if geo == nil {
		at, err := decode.FindShapeColumns(asked, f.Names, func(i int) bool { return !strings.EqualFold(f.Names[i], "shape") })
		if err == nil {
			at.Name(&f.Format, f.Names)
		}
		return f, err
	}
	return f, f.describe(name, geo)
}

func (f *File) describe(name string, geo *geoColumn) (err error) {
	if f.geometry == nil {
		return fmt.Errorf("the geo metadata describes a column %q that the file lacks", name)
	}
	f.Format.Geometry, f.Spherical = "", geo.Edges != "" && geo.Edges != "planar"
	if f.Format.CRS, err = geo.system(f.Format.CRS); err != nil {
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

// RowGroups returns the number of rows in each row group.
func (f *File) RowGroups() []int64 {
	var rows []int64
	for _, group := range f.file.RowGroups() {
		rows = append(rows, group.NumRows())
	}
	return rows
}

// Read calls visit with each row of a row group. The shape is valid only during the call.
func (f *File) Read(group int, visit func(*schemas.Shape) error) (err error) {
	defer recoverDamage(&err)
	rowGroup := f.file.RowGroups()[group]
	r := newRowReader(rowGroup)
	defer r.close()
	var shape schemas.Shape
	for range rowGroup.NumRows() {
		r.scratch, shape.Attributes = r.scratch[:0], shape.Attributes[:0]
		for i, n := range f.attributes {
			shape.Attributes = typing.AppendAttribute(shape.Attributes, f.Names[i], r.value(n))
		}
		if f.native != 0 {
			shape.Geometry = r.nativeGeometry(f.geometry, f.native)
		} else if f.geometry != nil {
			shape.Geometry = r.next(f.geometry.first).ByteArray()
		}
		if r.err != nil {
			return fmt.Errorf("row group %d is damaged: %w", group, r.err)
		}
		if err := visit(&shape); err != nil {
			return err
		}
	}
	return nil
}

// recoverDamage is needed because the Parquet library trusts what a file says of itself.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet file is damaged: %v", cause)
	}
}
