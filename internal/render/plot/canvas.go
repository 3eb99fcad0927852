// Package plot draws the density of shapes, with cells over it, as a PNG. Its
// memory follows the picture's size and not the number of shapes. It knows
// nothing of where the shapes come from.
package plot

import (
	"math"

	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/schemas"
)

// The limits of a picture's width, in pixels. It is never taller than wide.
const (
	MinWidth = 64
	MaxWidth = 8000
)

// Canvas gathers shapes into pixels. It is not safe for concurrent use.
type Canvas struct {
	width, height int
	// The coordinates at the picture's middle, and the pixels in one of their units.
	middleX, middleY, scaleX, scaleY float64
	degrees                          bool
	density                          []float32
}

// New returns a canvas that shows view with a margin. If the coordinates are
// degrees, it keeps the proportions true at the view's middle latitude.
func New(view schemas.Box, width int, degrees bool) *Canvas {
	if view.IsEmpty() {
		view = schemas.Box{}
	}
	c := &Canvas{width: width, degrees: degrees}
	c.middleX, c.middleY = view.Center()
	squeeze := 1.0
	if degrees {
		squeeze = max(math.Cos(c.middleY*math.Pi/180), 0.2)
	}
	halfWide, halfHigh := (view.MaxX/2-view.MinX/2)*squeeze, view.MaxY/2-view.MinY/2
	margin := float64(width) / 40
	c.scaleY = (float64(width)/2 - margin) / max(halfWide, halfHigh)
	if math.IsInf(c.scaleY, 0) {
		c.scaleY = 1 // the view is one point
	}
	c.scaleX = c.scaleY * squeeze
	c.height = max(width/4, min(width, int(2*(halfHigh*c.scaleY+margin))))
	c.density = make([]float32, c.width*c.height)
	return c
}

// shift returns the whole turns of the globe that bring b into the picture, if it is not.
func (c *Canvas) shift(b schemas.Box) float64 {
	half := float64(c.width) / 2 / c.scaleX
	if !c.degrees || b.MinX <= c.middleX+half && c.middleX-half <= b.MaxX {
		return 0
	}
	x, _ := b.Center()
	return 360 * math.Round((c.middleX-x)/360)
}

func (c *Canvas) pixel(x, y float64) spatial.Point {
	return spatial.Point{
		X: float64(c.width)/2 + (x-c.middleX)*c.scaleX,
		Y: float64(c.height)/2 - (y-c.middleY)*c.scaleY,
	}
}

// Speck draws a shape from its box alone and reports true, unless the box is so
// large that the shape's outline would show.
func (c *Canvas) Speck(b schemas.Box) bool {
	if (b.MaxX-b.MinX)*c.scaleX > 1 || (b.MaxY-b.MinY)*c.scaleY > 1 {
		return false
	}
	x, y := b.Center()
	c.add(c.pixel(x+c.shift(b), y), 1)
	return true
}

// Outline draws f's points, lines and rings. A pixel's length of line weighs as
// much as one speck.
func (c *Canvas) Outline(f *spatial.Figure) {
	shift := c.shift(f.Box)
	for _, part := range f.Parts {
		from := c.pixel(part.Points[0].X+shift, part.Points[0].Y)
		start, length := from, 0.0
		for _, p := range part.Points[1:] {
			to := c.pixel(p.X+shift, p.Y)
			length += c.line(from, to)
			from = to
		}
		if length == 0 {
			c.add(start, 1)
		}
	}
}

// line draws the visible part of a line and returns the whole line's length.
func (c *Canvas) line(a, b spatial.Point) float64 {
	dx, dy := b.X-a.X, b.Y-a.Y
	enter, leave := 0.0, 1.0
	clip := func(start, delta float64, size int) {
		low, high := (-1-start)/delta, (float64(size+1)-start)/delta // infinite for a level line
		enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
	}
	clip(a.X, dx, c.width)
	clip(a.Y, dy, c.height)
	length := math.Hypot(dx, dy)
	if visible := length * (leave - enter); visible > 0 && visible < 2*MaxWidth {
		steps := math.Ceil(2 * visible)
		for i := 0.5; i < steps; i++ {
			t := enter + (leave-enter)*i/steps
			c.add(spatial.Point{X: a.X + t*dx, Y: a.Y + t*dy}, visible/steps)
		}
	}
	return length
}

// add shares weight among the four pixels round p.
func (c *Canvas) add(p spatial.Point, weight float64) {
	x, y := p.X-0.5, p.Y-0.5
	if !(x >= 0 && y >= 0 && x < float64(c.width-1) && y < float64(c.height-1)) {
		return
	}
	column, row := int(x), int(y)
	right, down := x-float64(column), y-float64(row)
	at := c.density[row*c.width+column:]
	at[0] += float32(weight * (1 - right) * (1 - down))
	at[1] += float32(weight * right * (1 - down))
	at[c.width] += float32(weight * (1 - right) * down)
	at[c.width+1] += float32(weight * right * down)
}
