package input

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// sendIndex sends the rows of a shapeloom index's newest version.
func (f *file) sendIndex(ctx context.Context) error {
	st, err := store.Open(ctx, f.path)
	if err != nil {
		return err
	}
	version, err := table.Load(ctx, st)
	if err != nil {
		return fmt.Errorf("reading it as a shapeloom index: %w", err)
	}
	system := cmp.Or(version.State.CRS, version.Settings.CRS, schemas.LonLat)
	out, err := f.out.open(f.name(), schemas.Format{Name: packed.Format, CRS: system}, f.folders...)
	if err != nil {
		return err
	}
	w := &rowWriter{out: out, first: 1}
	// Rows leave out their nulls, so they cannot give the columns' order.
	for _, c := range version.State.Columns {
		w.encoder.Field(c.Field)
	}
	for _, meta := range version.Segments {
		if err := sendSegment(ctx, st, meta, w); err != nil {
			return err
		}
	}
	return w.flush(ctx)
}

func sendSegment(ctx context.Context, st store.Store, meta manifest.Segment, w *rowWriter) error {
	r, err := segment.Open(ctx, st, meta)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.Scan(ctx, func(row *schemas.Row) error { return w.add(ctx, &row.Shape) })
}
