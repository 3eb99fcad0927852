package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
)

const fanOut = 16

// node is a segment, or some that lie together: the levels of the tree above the
// files' own. Either all its rows have a box, or none has.
type node struct {
	segment.Node
	segment  *manifest.Segment
	children []*node
}

// newTree returns a root whose Node is not to be used, since it mixes the two sorts of row.
func newTree(segments []manifest.Segment) *node {
	var placed, unplaced []*node
	nodes := make([]node, len(segments))
	for i := range segments {
		s := &segments[i]
		nodes[i] = node{Box: s.Extent, Rows: s.Rows, MinTime: s.MinTime, MaxTime: s.MaxTime, segment: s}
		if s.Extent.IsEmpty() {
			unplaced = append(unplaced, &nodes[i])
		} else {
			placed = append(placed, &nodes[i])
		}
	}
	return &node{children: slices.Concat(pack(placed), pack(unplaced))}
}

// pack builds levels by sort-tile-recursive until few nodes are left.
func pack(nodes []*node) []*node {
	if len(nodes) <= fanOut {
		return nodes
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.Box.MinX+a.Box.MaxX, b.Box.MinX+b.Box.MaxX) })
	var parents []*node
	for column := range slices.Chunk(nodes, fanOut*int(math.Ceil(math.Sqrt(float64(len(nodes))/fanOut)))) {
		slices.SortFunc(column, func(a, b *node) int { return cmp.Compare(a.Box.MinY+a.Box.MaxY, b.Box.MinY+b.Box.MaxY) })
		for children := range slices.Chunk(column, fanOut) {
			parent := &node{Node: children[0].Node, children: children}
			for _, c := range children[1:] {
				parent.Box, parent.Rows = parent.Box.Union(c.Box), parent.Rows+c.Rows
				parent.MinTime, parent.MaxTime = min(parent.MinTime, c.MinTime), max(parent.MaxTime, c.MaxTime)
			}
			parents = append(parents, parent)
		}
	}
	return pack(parents)
}
