package producer

import (
	"context"
	"fmt"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/schemas"
)

// sendIndex sends the rows of a shapeloom index's newest version.
func (f *file) sendIndex(ctx context.Context) error {
	x, err := index.Open(ctx, f.path)
	if err != nil {
		return fmt.Errorf("reading it as a shapeloom index: %w", err)
	}
	defer x.Close()
	p := &packer{out: f.out, first: 1}
	if p.label, err = newLabel(f.name(), schemas.Format{Name: schemas.PackedFormat, CRS: x.CRS()}, f.folders...); err != nil {
		return err
	}
	// Rows leave out their nulls, so one row that is never sent fixes the columns' order.
	var columns schemas.Shape
	for _, c := range x.Columns() {
		columns.Attributes = append(columns.Attributes, schemas.Attribute{Name: c.Field})
	}
	p.encoder.Append(nil, &columns, &schemas.Origin{})
	for row, err := range x.Rows(ctx, index.Query{}) {
		if err == nil {
			err = p.add(ctx, &row.Shape)
		}
		if err != nil {
			return err
		}
	}
	return p.flush(ctx)
}
