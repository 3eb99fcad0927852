package geofield_test

import (
	"math"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode/geofield"
)

const minute, second = 1.0 / 60, 1.0 / 3600

var latitudes = map[string]float64{
	`12°34'56"N`: 12 + 34*minute + 56*second, "12° 34′ 56.5″ S": -(12 + 34*minute + 56.5*second), "12º34'56''": 12 + 34*minute + 56*second,
	"N 12°34.5'": 12 + 34.5*minute, "S12 34,5": -(12 + 34.5*minute), "-0°30'": -0.5, "−0:30:36": -0.51, "12-30-36.0000N": 12.51,
	"12d30m36s": 12.51, "12d30m36sS": -12.51, "12.5°": 12.5, "12,5°S": -12.5, " 12.5 N ": 12.5, "−12.5": -12.5, "12 deg 30' 36.00\" N": 12.51,
}

var notLatitudes = []string{
	"12°30'E", "-12°30'S", "12°61'", "91°N", "1230N", "0030.5N", "12.5°30'", "12 30", "12-30-36", "1,234 N", "N", "°", "12°30'36\"1", "12'30°", "−-1", "N12S", "1.5.5N",
}

func TestAngles(t *testing.T) {
	var c geofield.Coordinate
	for text, want := range latitudes {
		if !c.Parse([]byte(text), geofield.AxisY) || !c.Present || math.Abs(c.Value-want) > 1e-12 {
			t.Errorf("%s is %+v, want %v", text, c, want)
		}
	}
	for _, text := range notLatitudes {
		if c.Parse([]byte(text), geofield.AxisY) {
			t.Errorf("%s is read as %+v", text, c)
		}
	}
	angle := []byte(`122°25'10.5"W`)
	if n := testing.AllocsPerRun(10, func() { c.Parse(angle, geofield.AxisX) }); n > 0 || math.Abs(c.Value+122.4195833) > 1e-6 {
		t.Errorf("%s is %+v, with %v allocations", angle, c, n)
	}
}

func FuzzCoordinates(f *testing.F) {
	for text := range latitudes {
		f.Add(text + ", 4.5")
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var c geofield.Coordinate
		if c.Parse([]byte(text), geofield.AxisY) && (math.IsNaN(c.Value) || math.IsInf(c.Value, 0)) {
			t.Fatalf("%q is %+v", text, c)
		}
		point, err := geofield.ParsePair([]byte(text), true)
		if err == nil && (point[0].Present != point[1].Present || math.Abs(point[1].Value) > 90) {
			t.Fatalf("%q is %+v", text, point)
		}
	})
}
