package producer

import (
	"context"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/schemas"
)

// packer gathers typed shapes into records of schemas.PackedFormat.
type packer struct {
	out   *sender
	label label
	// first is the number of the first row in rows, from 1, and count is how many there are.
	first, count int64
	// crs is that of the Go values in rows.
	crs                schemas.CRS
	encoder            wire.RowEncoder
	row, rows, scratch []byte
}

// addAny adds a shape whose CRS and fields may differ from the last one's.
func (p *packer) addAny(ctx context.Context, s *schemas.Shape) error {
	if p.label.format == nil || s.CRS != p.crs {
		system, err := crs.Parse(string(s.CRS))
		if err == nil {
			err = p.flush(ctx)
		}
		if err != nil {
			return err
		}
		if p.label, err = newLabel("", schemas.Format{Name: schemas.PackedFormat, CRS: system}); err != nil {
			return err
		}
		p.crs = s.CRS
	}
	if p.count == 0 { // a record names only the fields of its own shapes
		p.encoder = wire.RowEncoder{}
	}
	return p.add(ctx, s)
}

func (p *packer) add(ctx context.Context, s *schemas.Shape) error {
	p.row = p.encoder.Append(p.row[:0], s, &schemas.Origin{})
	// A long row travels alone, so that it takes no others over the topic's limit.
	if len(p.row) > p.out.pack/2 {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}
	p.rows = wire.AppendFrame(p.rows, p.row)
	if p.count++; len(p.rows) < p.out.pack {
		return nil
	}
	return p.flush(ctx)
}

func (p *packer) flush(ctx context.Context) error {
	if p.count == 0 {
		return nil
	}
	var names []byte
	for _, f := range p.encoder.Fields() {
		names = wire.AppendFrame(names, []byte(f.Name))
	}
	p.scratch = append(wire.AppendFrame(p.scratch[:0], names), p.rows...)
	first := p.first
	p.first, p.count, p.rows = first+p.count, 0, p.rows[:0]
	return p.out.send(ctx, p.label, first, p.scratch)
}
