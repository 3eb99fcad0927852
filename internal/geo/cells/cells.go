// Package cells plans layouts from samples, divides cells, and finds the cell
// that a shape belongs to. It deals in boxes alone: no rows, files or Kafka.
package cells

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/schemas"
)

// Default is the method that wins the comparison in docs/layouts.md.
const Default = "rsgrove"

// A method tiles bounds with about n rectangles. It is given at least two points,
// all inside bounds, and may reorder them.
type method func(bounds rect, points []point, n int) []rect

var methods = map[string]method{"grid": grid, "str": sortTile, "rsgrove": grove}

// Methods returns the names that Plan takes.
func Methods() []string { return slices.Sorted(maps.Keys(methods)) }

// Plan tiles the plane with about n cells, numbered from 1. Except for "grid",
// whose cells have equal sides, they hold equal weights of the samples, and
// there are exactly n unless too many samples coincide.
func Plan(method string, samples []Sample, n int) (manifest.Layout, error) {
	tile, ok := methods[method]
	if !ok {
		return manifest.Layout{}, fmt.Errorf("unknown layout %q: choose one of %s", method, strings.Join(Methods(), ", "))
	}
	layout := manifest.Layout{NextID: 1}
	for _, box := range tile.apply(schemas.Plane(), samples, n) {
		layout.Cells = append(layout.Cells, manifest.Cell{ID: layout.NextID, Box: box})
		layout.NextID++
	}
	return layout, nil
}

// Divide tiles one cell with up to n boxes that hold equal weights of the
// samples. It returns the cell itself if all or nearly all of them coincide.
func Divide(cell schemas.Box, samples []Sample, n int) []schemas.Box {
	return methods[Default].apply(cell, samples, n)
}

func (tile method) apply(cell schemas.Box, samples []Sample, n int) []schemas.Box {
	bounds := rectOf(cell)
	points := pointsIn(bounds, samples)
	n = min(n, len(points))
	if n <= 1 {
		return []schemas.Box{cell}
	}
	var boxes []schemas.Box
	for _, r := range tile(bounds, points, n) {
		boxes = append(boxes, r.box())
	}
	return boxes
}

// FromMaster returns the cells that a master file lists, with their ids. Lines
// that share an id make one cell, which covers them all.
func FromMaster(lines []master.Line) (manifest.Layout, error) {
	if len(lines) == 0 {
		return manifest.Layout{}, errors.New("the master file lists no cells")
	}
	layout := manifest.Layout{Fixed: true}
	byID := func(a, b master.Line) int { return cmp.Compare(a.Cell, b.Cell) }
	for _, line := range slices.SortedFunc(slices.Values(lines), byID) {
		switch {
		case line.Cell < 0 || line.Cell == math.MaxInt32:
			return manifest.Layout{}, fmt.Errorf("cell id %d is reserved: number cells from 0 to %d", line.Cell, math.MaxInt32-1)
		case line.Cell < layout.NextID:
			last := &layout.Cells[len(layout.Cells)-1]
			last.Box = last.Box.Union(line.Box)
		default:
			layout.Cells = append(layout.Cells, manifest.Cell{ID: line.Cell, Box: line.Box})
			layout.NextID = line.Cell + 1
		}
	}
	return layout, nil
}
