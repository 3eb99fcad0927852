// Command layouts compares the layout methods on the benchmark's sets and prints
// a Markdown table. It measures no time, so every run gives the same figures.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/shapeloom/shapeloom/bench/dataset"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

func main() {
	count := flag.Int("cells", 64, "cells to ask for")
	sampled := flag.Int("sample", 50_000, "shapes to plan from")
	seed := flag.Uint64("seed", 1, "seed of the synthetic sets, the sample and the windows")
	size := flag.Float64("size", 1, "size of the synthetic sets; 1 is 2M polygons and 5M points")
	folder := flag.String("data", "../shared/data/large", "folder of the real sets")
	flag.Parse()

	fmt.Println("| set | layout | segments | area | overlap | margin | largest | spread | small window | large window |")
	fmt.Println("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	for _, name := range dataset.Names {
		set, err := dataset.Find(name, *seed, *size, *folder)
		if err == nil {
			err = compare(set, *count, *sampled, *seed)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func compare(set dataset.Set, count, sampled int, seed uint64) error {
	boxes, weights, err := set.Boxes()
	if err != nil {
		return err
	}
	r := rand.New(rand.NewPCG(seed, 2))
	samples, large := make([]cells.Sample, sampled), make([]schemas.Box, 2000)
	for i := range samples {
		at := r.IntN(len(boxes))
		samples[i].X, samples[i].Y = boxes[at].Center()
		samples[i].Weight = weights[at]
	}
	for i := range large {
		x, y := boxes[r.IntN(len(boxes))].Center()
		large[i] = schemas.Box{MinX: x - 2.5, MinY: y - 2.5, MaxX: x + 2.5, MaxY: y + 2.5}
	}
	small := dataset.Windows(boxes, 500, seed)
	for _, method := range cells.Methods() {
		layout, err := cells.Plan(method, samples, count)
		if err != nil {
			return err
		}
		s := fill(layout, boxes, weights)
		area, overlap, margin := s.shape()
		largest, spread := s.balance()
		fmt.Printf("| %s | `%s` | %d | %.0f | %.1f | %.0f | %.2f | %.1f%% | %.2f | %.2f |\n",
			set.Name, method, len(s), area, overlap, margin, largest, 100*spread, s.touched(small), s.touched(large))
	}
	return nil
}

// segment is what a cell would hold.
type segment struct {
	extent schemas.Box
	weight float64
}

type segments []segment

// fill returns the segments of the cells that get a shape.
func fill(layout manifest.Layout, boxes []schemas.Box, weights []float64) segments {
	locator := cells.NewLocator(layout.Cells)
	all := slices.Repeat(segments{{extent: schemas.NoBox()}}, int(layout.NextID))
	for i, box := range boxes {
		s := &all[locator.Best(box)]
		s.extent, s.weight = s.extent.Union(box), s.weight+weights[i]
	}
	return slices.DeleteFunc(all, func(s segment) bool { return s.weight == 0 })
}

func (all segments) shape() (area, overlap, margin float64) {
	for i, s := range all {
		a := s.extent
		area += (a.MaxX - a.MinX) * (a.MaxY - a.MinY)
		margin += a.MaxX - a.MinX + a.MaxY - a.MinY
		for _, other := range all[:i] {
			if b := other.extent; a.Intersects(b) {
				overlap += (min(a.MaxX, b.MaxX) - max(a.MinX, b.MinX)) * (min(a.MaxY, b.MaxY) - max(a.MinY, b.MinY))
			}
		}
	}
	return area, overlap, margin
}

// balance returns the greatest weight and the standard deviation, each over the mean.
func (all segments) balance() (largest, spread float64) {
	mean := 0.0
	for _, s := range all {
		mean += s.weight / float64(len(all))
	}
	for _, s := range all {
		largest = max(largest, s.weight/mean)
		deviation := s.weight/mean - 1
		spread += deviation * deviation / float64(len(all))
	}
	return largest, math.Sqrt(spread)
}

// touched returns the mean number of segments that a window meets.
func (all segments) touched(windows []schemas.Box) float64 {
	n := 0
	for _, window := range windows {
		for _, s := range all {
			if s.extent.Intersects(window) {
				n++
			}
		}
	}
	return float64(n) / float64(len(windows))
}
