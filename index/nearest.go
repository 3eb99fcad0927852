package index

import (
	"container/heap"
	"context"
	"math"

	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
)

// nearest is a best-first search. Rows wait in one queue with the parts of the
// tree not yet entered, and a row is next once nothing there can be nearer.
type nearest struct {
	scanner
	waiting queue[candidate]
	// best holds the least distances found, negated, if the rows are limited.
	best queue[struct{}]
	// horizon is the distance from which on nothing is wanted.
	horizon float64
	// The rows of the leaf at hand: by their boxes, and those that were near enough.
	boxes, found queue[int]
}

// candidate is a row, a node, or a row group or leaf of the node's segment.
type candidate struct {
	row         *Row
	node        *node
	group, leaf int // -1 above that level
}

func newNearest(s *search) *nearest {
	return &nearest{search: s, horizon: math.Nextafter(s.radius, math.Inf(1))}
}

func (n *nearest) run(ctx context.Context, yield func(*Row) bool) error {
	n.waiting.push(0, candidate{node: n.root()})
	for left := n.limit; left > 0 && len(n.waiting) > 0; {
		switch _, next := n.waiting.pop(); {
		case next.row != nil:
			left--
			if !yield(next.row) {
				return nil
			}
		case next.node.segment == nil:
			for _, child := range next.node.children {
				n.offer(&child.Node, candidate{node: child, group: -1, leaf: -1})
			}
		default:
			if err := n.enter(ctx, next); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *nearest) offer(bounds *segment.Node, c candidate) {
	if n.relate(bounds) == spatial.Outside || n.ruler.Roughly(bounds.Box) >= n.horizon {
		return
	}
	if distance := n.ruler.AtLeast(bounds.Box); distance < n.horizon {
		n.waiting.push(distance, c)
	}
}

// enter offers what lies directly below a part of a segment.
func (n *nearest) enter(ctx context.Context, at candidate) error {
	r, err := n.open(ctx, at.node.segment, true)
	if err != nil {
		return err
	}
	defer r.release()
	switch {
	case at.group < 0:
		for at.group = range r.Groups() {
			n.offer(&r.Groups()[at.group], at)
		}
		return nil
	case at.leaf < 0:
		leaves, err := r.Leaves(at.group)
		for at.leaf = range leaves {
			n.offer(&leaves[at.leaf], at)
		}
		return err
	}
	c := r.Cursor(n.fields)
	defer c.Close()
	c.StopAt(at.leaf)
	if err := c.Seek(ctx, at.group, at.leaf); err != nil {
		return err
	}
	if err := n.measureLeaf(c); err != nil {
		return err
	}
	return n.offerFound(c)
}

// measureLeaf takes the nearest boxes first, which soon puts the rest beyond the horizon.
func (n *nearest) measureLeaf(c *segment.Cursor) error {
	n.boxes, n.found = n.boxes[:0], n.found[:0]
	for i, box := range c.Boxes() {
		if distance := n.ruler.Roughly(box); distance < n.horizon {
			n.boxes = append(n.boxes, entry[int]{distance, i})
		}
	}
	heap.Init(&n.boxes)
	for len(n.boxes) > 0 && n.boxes[0].key < n.horizon {
		_, i := n.boxes.pop()
		if err := n.measureRow(c, i); err != nil {
			return err
		}
	}
	return nil
}

func (n *nearest) measureRow(c *segment.Cursor, i int) error {
	if n.ruler.AtLeast(c.Boxes()[i]) >= n.horizon {
		return nil
	}
	if ok, err := n.matches(c, i); !ok {
		return err
	}
	if err := n.loadFigure(c, i); err != nil {
		return err
	}
	distance := n.ruler.To(&n.figure)
	if distance >= n.horizon {
		return nil
	}
	n.found = append(n.found, entry[int]{distance, i})
	if n.limit == math.MaxInt64 {
		return nil
	}
	n.best.push(-distance, struct{}{})
	if int64(len(n.best)) > n.limit {
		n.best.pop()
	}
	if int64(len(n.best)) == n.limit {
		n.horizon = -n.best[0].key
	}
	return nil
}

// offerFound reads the rows that are still among the best now that the leaf is done.
func (n *nearest) offerFound(c *segment.Cursor) error {
	for _, e := range n.found {
		if e.key > n.horizon {
			continue
		}
		row, err := n.copyRow(c, e.value)
		if err != nil {
			return err
		}
		row.Distance = e.key
		n.waiting.push(e.key, candidate{row: row})
	}
	return nil
}

// queue is a heap with the least key on top.
type queue[T any] []entry[T]

type entry[T any] struct {
	key   float64
	value T
}

// push and pop pass no entry as an interface, which would allocate.
func (q *queue[T]) push(key float64, value T) {
	*q = append(*q, entry[T]{key, value})
	heap.Fix(q, len(*q)-1)
}

func (q *queue[T]) pop() (key float64, value T) {
	top := (*q)[0]
	heap.Pop(q)
	return top.key, top.value
}

func (q *queue[T]) Len() int           { return len(*q) }
func (q *queue[T]) Less(i, j int) bool { return (*q)[i].key < (*q)[j].key }
func (q *queue[T]) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue[T]) Push(e any)         { *q = append(*q, e.(entry[T])) }

func (q *queue[T]) Pop() any {
	(*q)[len(*q)-1] = entry[T]{}
	*q = (*q)[:len(*q)-1]
	return nil
}
