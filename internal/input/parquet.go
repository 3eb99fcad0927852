package input

import (
	"context"
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/input/geoparquet"
	"github.com/shapeloom/shapeloom/schemas"
)

// maxReaders bounds memory on large machines: each reader holds a page of every column.
const maxReaders = 8

var errSpherical = errors.New("its edges follow the globe, and an index's are straight lines, which may cover other places. " +
	"Give --planar-edges to take them as straight")

func (f *file) sendParquet(ctx context.Context, path string) error {
	return f.sendParquetWithTimes(ctx, path, nil)
}

// sendParquetWithTimes takes some text columns for times as GDAL prints them.
func (f *file) sendParquetWithTimes(ctx context.Context, path string, timeColumns []string) error {
	asked := f.format
	p := &parquetFile{path: path, name: f.name(), options: geoparquet.Options{
		Format:      schemas.Format{Name: packed.Format, Geometry: asked.Geometry, X: asked.X, Y: asked.Y, Z: asked.Z, LatLon: asked.LatLon, LonLat: asked.LonLat, CRS: asked.CRS},
		TimeColumns: timeColumns,
		DescribeWKT: func(wkt string) (schemas.CRS, error) { return f.describeWKT(ctx, wkt) },
	}}
	r, contents, err := p.open()
	if err != nil {
		return err
	}
	defer r.Close()
	if !f.input.PlanarEdges {
		spherical, err := contents.HasSphericalEdges()
		if err != nil {
			return err
		}
		if spherical {
			return errSpherical
		}
	}
	if f.out.Deferred != nil && path == f.path && !f.nested {
		return f.deferRowGroups(ctx, p, contents)
	}
	return f.sendRowGroups(ctx, contents)
}

// deferRowGroups sends records that are only ranges of rows.
func (f *file) deferRowGroups(ctx context.Context, p *parquetFile, contents *geoparquet.File) error {
	out, err := f.out.open(f.name(), contents.Format, f.folders...)
	if err != nil {
		return err
	}
	system := contents.Format.CRS
	p.options.DescribeWKT = func(string) (schemas.CRS, error) { return system, nil } // GDAL is asked only once
	before := int64(0)
	for group, count := range contents.RowGroups() {
		rowBytes, err := contents.RowBytes(group)
		if err != nil {
			return err
		}
		step := int64(f.out.RecordBytes)/rowBytes + 1
		for first := int64(0); first < count; first += step {
			span := geoparquet.Span{Group: group, First: first, End: min(first+step, count)}
			rows := Rows{Bytes: int((span.End - first) * rowBytes), from: p, span: span, number: before + first + 1}
			if err := f.out.Deferred.SendRows(ctx, out.headersAt(rows.number), rows); err != nil {
				return err
			}
		}
		before += count
	}
	return nil
}

func (f *file) sendRowGroups(ctx context.Context, contents *geoparquet.File) error {
	// Records outlive the group, so they cannot take its context.
	readers, failed := errgroup.WithContext(ctx)
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	groups := contents.RowGroups()
	first := int64(1)
	for group, rows := range groups {
		start := first
		first += rows
		readers.Go(func() error {
			if failed.Err() != nil {
				return failed.Err()
			}
			out, err := f.out.open(f.name(), contents.Format, f.folders...)
			if err != nil {
				return err
			}
			w, r := &rowWriter{out: out, first: start}, contents.NewReader()
			defer r.Close()
			err = r.Read(geoparquet.Span{Group: group, End: rows}, func(s *schemas.Shape) error { return w.add(ctx, s) })
			if err != nil {
				return err
			}
			f.meter.add(max(f.size, 0) / int64(len(groups)))
			return w.flush(ctx)
		})
	}
	return readers.Wait()
}
