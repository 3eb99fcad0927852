package plot

import (
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// The palette has this many shades for density, and then the cells' border.
const shades = 96

var (
	ramp = []color.RGBA{
		{11, 14, 26, 255}, {52, 38, 110, 255}, {140, 52, 140, 255},
		{226, 88, 98, 255}, {252, 168, 70, 255}, {255, 248, 208, 255},
	}
	// The border is of middling brightness, so that it shows on both ends of the ramp.
	border = color.RGBA{34, 124, 146, 255}
)

func palette() color.Palette {
	p := make(color.Palette, 0, shades+1)
	for i := range shades {
		at := float64(i) / (shades - 1) * float64(len(ramp)-1)
		stop := min(int(at), len(ramp)-2)
		p = append(p, mix(ramp[stop], ramp[stop+1], at-float64(stop)))
	}
	return append(p, border)
}

func mix(a, b color.RGBA, share float64) color.RGBA {
	channel := func(a, b uint8) uint8 { return uint8(float64(a)*(1-share) + float64(b)*share + 0.5) }
	return color.RGBA{channel(a.R, b.R), channel(a.G, b.G), channel(a.B, b.B), 255}
}

// Encode writes the picture with the cells' borders over it, and uses up the canvas.
func (c *Canvas) Encode(w io.Writer, cells []schemas.Box) error {
	picture := image.NewPaletted(image.Rect(0, 0, c.width, c.height), palette())
	c.thicken()
	faint, bright := c.levels()
	for i, d := range c.density {
		if d > 0 {
			level := math.Log1p(float64(d)/faint) / math.Log1p(bright/faint)
			picture.Pix[i] = uint8(min(level, 1)*(shades-1) + 0.5)
		}
	}
	for _, cell := range cells {
		c.frame(picture, cell)
	}
	return png.Encode(w, picture)
}

// thicken blurs a nearly empty picture until its few shapes can be seen.
func (c *Canvas) thicken() {
	const mostPasses, leastShare = 4, 0.02
	for range mostPasses {
		if float64(c.inked()) >= leastShare*float64(len(c.density)) {
			return
		}
		for _, stride := range []int{1, c.width} {
			before := slices.Clone(c.density)
			for i := stride; i < len(before)-stride; i++ {
				c.density[i] = (before[i-stride] + 2*before[i] + before[i+stride]) / 4
			}
		}
	}
}

func (c *Canvas) inked() (pixels int) {
	for _, d := range c.density {
		if d > 0 {
			pixels++
		}
	}
	return pixels
}

// levels returns the density above which shades follow its logarithm, and the
// one that takes the last shade. Quantiles keep one hot spot from dimming the rest.
func (c *Canvas) levels() (faint, bright float64) {
	const sampleSize = 100_000
	var sample []float32
	every, seen := c.inked()/sampleSize+1, 0
	for _, d := range c.density {
		if d > 0 {
			seen++
			if seen%every == 0 {
				sample = append(sample, d)
			}
		}
	}
	if len(sample) == 0 {
		return 1, 1
	}
	slices.Sort(sample)
	bright = float64(sample[len(sample)*997/1000])
	return max(float64(sample[len(sample)/2])/4, bright/1e4), bright
}

// frame draws the edges of b that lie in the picture.
func (c *Canvas) frame(picture *image.Paletted, b schemas.Box) {
	clamp := func(v float64, size int) int { return int(math.Floor(max(-1, min(v, float64(size))))) }
	from, to := c.pixel(b.MinX+c.shift(b), b.MaxY), c.pixel(b.MaxX+c.shift(b), b.MinY)
	left, top, right, bottom := clamp(from.X, c.width), clamp(from.Y, c.height), clamp(to.X, c.width), clamp(to.Y, c.height)
	for x := left; x <= right; x++ { // the picture ignores what is outside it
		picture.SetColorIndex(x, top, shades)
		picture.SetColorIndex(x, bottom, shades)
	}
	for y := top; y <= bottom; y++ {
		picture.SetColorIndex(left, y, shades)
		picture.SetColorIndex(right, y, shades)
	}
}
