package report

import (
	"math"
	"strconv"
	"testing"
)

func TestPrintedEdgesCoverTheExtent(t *testing.T) {
	for _, f := range []float64{0, -179, float64(float32(0.1)), float64(float32(-176.64604)), math.MaxFloat64} {
		low, lowErr := strconv.ParseFloat(edge(f, -1), 64)
		high, highErr := strconv.ParseFloat(edge(f, 1), 64)
		if lowErr != nil || highErr != nil || low > f || high < f || high-low > math.Abs(f)*1e-6 {
			t.Errorf("%v is printed as %v and %v", f, low, high)
		}
	}
}
