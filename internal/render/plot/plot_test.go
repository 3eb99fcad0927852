package plot

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/schemas"
)

func box(x1, y1, x2, y2 float64) schemas.Box {
	return schemas.Box{MinX: x1, MinY: y1, MaxX: x2, MaxY: y2}
}

func line(x1, y1, x2, y2 float64) *spatial.Figure {
	points := []spatial.Point{{X: x1, Y: y1}, {X: x2, Y: y2}}
	return &spatial.Figure{Parts: []spatial.Part{{Points: points}}, Box: box(x1, y1, x2, y2)}
}

func render(t *testing.T, c *Canvas, cells ...schemas.Box) *image.Paletted {
	t.Helper()
	var out bytes.Buffer
	if err := c.Encode(&out, cells); err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(&out)
	if err != nil {
		t.Fatal(err)
	}
	return picture.(*image.Paletted)
}

func TestThingsAreWhereTheyBelong(t *testing.T) {
	// With its margin, this view is 400 by 210 pixels at one unit each.
	c := New(box(10, 10, 390, 200), 400, false)
	for range 20 {
		c.Speck(box(50.5, 189.5, 50.5, 189.5))
	}
	c.Speck(box(300.5, 29.5, 300.5, 29.5))
	if c.Speck(box(0, 0, 5, 5)) {
		t.Error("a box of five pixels passed for a speck")
	}
	c.Outline(line(-1e9, 109.5, 1e9, 109.5))
	p := render(t, c, box(-math.MaxFloat64, -math.MaxFloat64, 200.5, math.MaxFloat64))

	if p.Rect != image.Rect(0, 0, 400, 210) {
		t.Fatal(p.Rect)
	}
	many, one, drawn, blank := p.ColorIndexAt(50, 20), p.ColorIndexAt(300, 180), p.ColorIndexAt(120, 100), p.ColorIndexAt(50, 180)
	if many <= one || one < shades/4 || drawn < shades/4 || blank != 0 {
		t.Errorf("shades: 20 shapes %d, one %d, a line %d, nothing %d", many, one, drawn, blank)
	}
	for y := range 210 {
		if p.At(200, y) != border || p.At(0, y) == border {
			t.Fatalf("the cell's border is out of place in row %d", y)
		}
	}
}

func TestAViewAcross180DegreesShowsBothSides(t *testing.T) {
	c := New(box(170, -5, 190, 5), 400, true)
	c.Speck(box(175, 0, 175, 0))
	c.Outline(line(-175, -1, -175, 1))
	if p := render(t, c); p.ColorIndexAt(105, 105) == 0 || p.ColorIndexAt(295, 105) == 0 {
		t.Error("a shape is missing")
	}
}

func TestAnyViewMakesAPicture(t *testing.T) {
	for _, view := range []schemas.Box{box(3, 4, 3, 4), box(0, 0, 0, 9), box(0, 0, 1e-320, 0), box(-1e300, 0, 1e300, 1), schemas.Plane()} {
		for _, degrees := range []bool{false, true} {
			c := New(view, MinWidth, degrees)
			c.Outline(line(view.MinX, view.MinY, view.MaxX, view.MaxY))
			if p := render(t, c); p.Rect.Dy() > MinWidth || p.ColorIndexAt(MinWidth/2, p.Rect.Dy()/2) == 0 {
				t.Errorf("%v: nothing in the middle of %v", view, p.Rect)
			}
		}
	}
	if p := render(t, New(schemas.NoBox(), MinWidth, true)); bytes.Count(p.Pix, []byte{0}) != len(p.Pix) {
		t.Error("the picture of nothing is not blank")
	}
}
