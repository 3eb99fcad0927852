package input

import (
	"context"
	"errors"
	"os"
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
	r, err := os.Open(path)
	if err != nil {
		return err
	}
	defer r.Close()
	info, err := r.Stat()
	if err != nil {
		return err
	}
	asked := f.format
	table, err := geoparquet.Open(r, info.Size(), geoparquet.Options{
		Format:      schemas.Format{Name: packed.Format, Geometry: asked.Geometry, X: asked.X, Y: asked.Y, Z: asked.Z, LatLon: asked.LatLon, LonLat: asked.LonLat, CRS: asked.CRS},
		TimeColumns: timeColumns,
		DescribeWKT: func(wkt string) (schemas.CRS, error) { return f.describeWKT(ctx, wkt) },
	})
	if err != nil {
		return err
	}
	if !f.input.PlanarEdges {
		spherical, err := table.HasSphericalEdges()
		if err != nil {
			return err
		}
		if spherical {
			return errSpherical
		}
	}
	return f.sendRowGroups(ctx, table)
}

func (f *file) sendRowGroups(ctx context.Context, table *geoparquet.File) error {
	// Records outlive the group, so they cannot take its context.
	readers, failed := errgroup.WithContext(ctx)
	readers.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	groups := table.RowGroups()
	first := int64(1)
	for group, rows := range groups {
		start := first
		first += rows
		readers.Go(func() error {
			if failed.Err() != nil {
				return failed.Err()
			}
			out, err := f.out.open(f.name(), table.Format, f.folders...)
			if err != nil {
				return err
			}
			w := &rowWriter{out: out, first: start}
			err = table.Read(group, func(s *schemas.Shape) error { return w.add(ctx, s) })
			if err != nil {
				return err
			}
			f.meter.add(max(f.size, 0) / int64(len(groups)))
			return w.flush(ctx)
		})
	}
	return readers.Wait()
}
