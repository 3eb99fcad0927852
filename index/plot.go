package index

import (
	"cmp"
	"context"
	"io"

	"github.com/shapeloom/shapeloom/internal/render/plot"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

// DefaultPlotWidth is the width of a picture, in pixels, unless another is given.
const DefaultPlotWidth = 1600

// PlotOptions say what Plot draws. The zero value draws everything.
type PlotOptions struct {
	// Window is the part to show, as in Query.
	Window *schemas.Box
	// Width is in pixels, from 64 to 8,000. The height follows from what is shown.
	Width int
	// NoCells leaves out the cells' borders.
	NoCells bool
}

// Plot writes a PNG of the shapes' density with the cells drawn over it. Its memory
// follows the picture's size alone.
func (x *Index) Plot(ctx context.Context, w io.Writer, o PlotOptions) error {
	width := cmp.Or(o.Width, DefaultPlotWidth)
	if width < plot.MinWidth || width > plot.MaxWidth {
		return invalid("the width must be from %d to %d pixels, not %d", plot.MinWidth, plot.MaxWidth, width)
	}
	s, err := x.prepare(Query{Window: cmp.Or(o.Window, new(schemas.Plane()))})
	if err != nil {
		return err
	}
	view := s.space.Extent
	if o.Window != nil {
		view = s.space.Unwrap(*o.Window, 0)
	}
	canvas, scanner := plot.New(view, width, s.space.Globe), scanner{search: s}
	err = scanner.scanAll(ctx, nil, func(c *segment.Cursor, i int) error {
		if canvas.Speck(c.Boxes()[i]) {
			return nil
		}
		err := scanner.loadFigure(c, i)
		canvas.Outline(&scanner.figure)
		return err
	})
	if err != nil {
		return err
	}
	if o.NoCells {
		return canvas.Encode(w, nil)
	}
	return canvas.Encode(w, s.cellBoxes())
}

// cellBoxes cuts the cells off where the shapes end, since the outer ones never do.
func (v *view) cellBoxes() (boxes []schemas.Box) {
	e := v.space.Extent
	for _, c := range v.Layout.Cells {
		if b := c.Box; b.Intersects(e) {
			boxes = append(boxes, schemas.Box{
				MinX: max(b.MinX, e.MinX), MinY: max(b.MinY, e.MinY), MaxX: min(b.MaxX, e.MaxX), MaxY: min(b.MaxY, e.MaxY),
			})
		}
	}
	return boxes
}
