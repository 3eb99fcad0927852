package dataset

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/shapeloom/shapeloom/schemas"
)

// Windows returns n squares, each centred on a random box and meeting 20 to 50 boxes.
func Windows(boxes []schemas.Box, n int, seed uint64) []schemas.Box {
	r := rand.New(rand.NewPCG(seed, 1))
	windows := make([]schemas.Box, n)
	for i := range windows {
		x, y := boxes[r.IntN(len(boxes))].Center()
		// reach holds the least half-widths at which the square meets a box, in order.
		reach := slices.Repeat([]float64{math.Inf(1)}, 21+r.IntN(31))
		last := len(reach) - 1
		for _, b := range boxes {
			if b.MinX-x < reach[last] && x-b.MaxX < reach[last] && b.MinY-y < reach[last] && y-b.MaxY < reach[last] {
				reach[last] = max(b.MinX-x, x-b.MaxX, b.MinY-y, y-b.MaxY, 0)
				slices.Sort(reach)
			}
		}
		half := (reach[last-1] + reach[last]) / 2
		windows[i] = schemas.Box{MinX: x - half, MinY: y - half, MaxX: x + half, MaxY: y + half}
	}
	return windows
}
