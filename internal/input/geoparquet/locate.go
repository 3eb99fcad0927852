package geoparquet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/schemas"
)

// locate finds the shapes of a plain table, and names their columns in f.Format. A
// struct that holds them gives way to its fields, which get names such as place.x.
func (f *File) locate() error {
	for _, path := range []string{f.Format.Geometry, f.Format.X, f.Format.Y, f.Format.Z, f.Format.LatLon, f.Format.LonLat} {
		f.flattenAlong(path)
	}
	at, err := geofield.Find(f.Format, f.Names, func(i int) bool { return !strings.EqualFold(f.Names[i], "shape") })
	switch {
	case err != nil && !geofield.Named(f.Format):
		return f.searchStructs(err)
	case err != nil:
		return err
	case at.Geometry >= 0 && f.attributes[at.Geometry].kind != leafNode:
		if f.useStruct(at.Geometry) {
			return nil
		}
		if n := f.attributes[at.Geometry]; n.kind == listNode && n.dimension() >= 0 {
			return fmt.Errorf("the column %q holds lists of coordinates, and the file has no geo metadata to say of which type of geometry: "+
				"write it as GeoParquet, or with the geometry as WKB", n.name)
		}
	}
	at.Name(&f.Format, f.Names)
	return nil
}

// searchStructs reads the one struct that has a longitude and a latitude. A bare x and y
// are as likely a velocity or a pixel, so there the user must choose.
func (f *File) searchStructs(notFound error) error {
	var names []string
	found, bare := -1, false
	for i, n := range f.attributes {
		if inner, ok := n.shapeFields(); ok {
			names, found, bare = append(names, f.Names[i]), i, len(inner.X) == 1
		}
	}
	switch {
	case len(names) == 0:
		return notFound
	case len(names) == 1 && !bare && f.useStruct(found):
		return nil
	}
	return fmt.Errorf("the file has no geo metadata, and the position may be in the struct %s: read it with --geometry %s",
		strings.Join(names, " or "), names[0])
}

// shapeFields names the fields of a struct that hold a shape, if it has such.
func (n *node) shapeFields() (inner schemas.Format, ok bool) {
	if n.kind != structNode {
		return inner, false
	}
	var names []string
	for _, field := range n.children {
		names = append(names, field.name)
	}
	at, err := geofield.Find(inner, names, nil)
	if err != nil {
		return inner, false
	}
	at.Name(&inner, names)
	if at.Z >= 0 {
		inner.Z = names[at.Z]
	}
	return inner, true
}

// useStruct takes the shapes from the fields of an attribute, if it is a struct that has them.
func (f *File) useStruct(i int) bool {
	inner, ok := f.attributes[i].shapeFields()
	if !ok {
		return false
	}
	fields := f.attributes[i].children
	f.flatten(i)
	column := func(name string) string {
		if name == "" {
			return ""
		}
		return f.Names[i+slices.IndexFunc(fields, func(n *node) bool { return n.name == name })]
	}
	f.Format.Geometry, f.Format.X, f.Format.Y = column(inner.Geometry), column(inner.X), column(inner.Y)
	f.Format.Z = cmp.Or(f.Format.Z, column(inner.Z))
	return true
}

// flattenAlong flattens the structs that a dotted path leads through.
func (f *File) flattenAlong(path string) {
	for i := 0; i < len(f.Names) && !slices.Contains(f.Names, path); {
		if f.attributes[i].kind == structNode && strings.HasPrefix(path, f.Names[i]+".") {
			f.flatten(i)
		} else {
			i++
		}
	}
}

// flatten puts a struct's fields in its place.
func (f *File) flatten(i int) {
	fields := f.attributes[i].children
	var names []string
	for _, field := range fields {
		names = append(names, f.Names[i]+"."+field.name)
	}
	f.Names = field.DistinctNames(slices.Replace(f.Names, i, i+1, names...))
	f.attributes = slices.Replace(f.attributes, i, i+1, fields...)
}
