package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// batchLeaves is enough work to hand to another core, and little enough to hold its output.
	batchLeaves = 16
	// A segment heavier than this does not stay open for having been read whole. A scan
	// would push out what small queries need, and accumulate the segments' dictionaries.
	heavySegment = 1 << 20
	// A leaf with fewer rows has large shapes, whose boxes cost less to read than to measure.
	minMeasuredRows = 64
)

// errEnough ends a walk early, and is not a failure.
var errEnough = errors.New("enough rows")

// relate tells from a node's statistics whether its rows match.
func (s *search) relate(n *segment.Node) spatial.Relation {
	relation := spatial.Inside
	switch {
	case n.MaxTime < s.first, n.MinTime > s.last, s.region != nil && n.Box.IsEmpty():
		return spatial.Outside
	case n.MinTime < s.first, n.MaxTime > s.last:
		relation = spatial.Partly
	}
	if s.region == nil {
		return relation
	}
	return min(relation, s.region.Relate(n.Box))
}

func (s *search) open(ctx context.Context, meta *manifest.Segment, keep bool) (*reader, error) {
	r, err := s.readers.get(ctx, meta, keep)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("a segment of version %d is gone, so the version has expired or the index is damaged: %w", s.Version, err)
	}
	return r, err
}

// batch is some leaves of one row group that may hold matches.
type batch struct {
	reader *reader
	group  int
	leaves []int
}

// walker goes down the tree to the leaves that a search needs.
type walker struct {
	*search
	// visit must hold the batch's reader if it needs it after returning.
	visit func(batch) error
	// whole, if set, takes the rows of a node that matches whole, which is then not entered.
	whole func(rows int64)
}

func (w *walker) enters(n *segment.Node) bool {
	relation := w.relate(n)
	if relation == spatial.Inside && w.whole != nil {
		w.whole(n.Rows)
		return false
	}
	return relation != spatial.Outside
}

func (w *walker) walk(ctx context.Context, parent *node) error {
	for _, n := range parent.children {
		if !w.enters(&n.Node) {
			continue
		}
		enter := w.walk
		if n.segment != nil {
			enter = w.walkSegment
		}
		if err := enter(ctx, n); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *walker) walkSegment(ctx context.Context, n *node) error {
	r, err := w.open(ctx, n.segment, n.segment.Weight <= heavySegment || w.relate(&n.Node) != spatial.Inside)
	if err != nil {
		return err
	}
	defer r.release()
	for group := range r.Groups() {
		if w.enters(&r.Groups()[group]) {
			if err := w.walkGroup(r, group); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) walkGroup(r *reader, group int) error {
	leaves, err := r.Leaves(group)
	b := batch{reader: r, group: group}
	for leaf := 0; err == nil && leaf < len(leaves); leaf++ {
		if w.enters(&leaves[leaf]) {
			b.leaves = append(b.leaves, leaf)
		}
		if len(b.leaves) == batchLeaves || len(b.leaves) > 0 && leaf == len(leaves)-1 {
			err, b.leaves = w.visit(b), nil
		}
	}
	return err
}

// scanner tests the rows of leaves. It serves one goroutine.
type scanner struct {
	*search
	// readsRows is whether each match will be read whole.
	readsRows bool
	figure    spatial.Figure
	row       schemas.Row
}

// scan calls visit with the place of each match in its leaf.
func (s *scanner) scan(ctx context.Context, b batch, visit func(c *segment.Cursor, i int) error) error {
	leaves, err := b.reader.Leaves(b.group)
	if err != nil {
		return err
	}
	c := b.reader.Cursor(s.fields)
	defer c.Close()
	c.StopAt(b.leaves[len(b.leaves)-1])
	for _, leaf := range b.leaves {
		seek := c.Seek
		if s.expectsRows(&leaves[leaf]) {
			seek = c.SeekWhole
		}
		if err := seek(ctx, b.group, leaf); err != nil {
			return err
		}
		all := s.relate(&leaves[leaf]) == spatial.Inside
		for i := range c.Boxes() {
			ok := all
			if !ok {
				ok, err = s.matches(c, i)
			}
			if ok && err == nil {
				err = visit(c, i)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// expectsRows guesses whether a row of a leaf will be read: it would be, were the rows
// spread evenly over the leaf's box. A wrong guess costs only time.
func (s *scanner) expectsRows(leaf *segment.Node) bool {
	if !s.readsRows || s.onlyWindow == nil || leaf.Rows < minMeasuredRows {
		return false
	}
	w, b := s.onlyWindow, leaf.Box
	width, height := min(w.MaxX, b.MaxX)-max(w.MinX, b.MinX), min(w.MaxY, b.MaxY)-max(w.MinY, b.MinY)
	return float64(leaf.Rows)*max(width, 0)*max(height, 0) >= (b.MaxX-b.MinX)*(b.MaxY-b.MinY)
}

// matches reads a row's time and geometry only if its box leaves the answer open.
func (s *scanner) matches(c *segment.Cursor, i int) (bool, error) {
	relation := spatial.Inside
	if s.region != nil {
		relation = s.region.Relate(c.Boxes()[i])
		if relation == spatial.Outside {
			return false, nil
		}
	}
	if s.timed {
		if t, err := c.Timestamp(i); err != nil || t < s.first || t > s.last {
			return false, err
		}
	}
	if relation == spatial.Inside {
		return true, nil
	}
	err := s.loadFigure(c, i)
	return err == nil && s.region.Meets(&s.figure), err
}

func (s *scanner) loadFigure(c *segment.Cursor, i int) error {
	wkb, err := c.Geometry(i)
	if err != nil {
		return err
	}
	return s.figure.Load(wkb)
}

// scanAll is scan for the whole version, on this goroutine.
func (s *scanner) scanAll(ctx context.Context, whole func(rows int64), visit func(c *segment.Cursor, i int) error) error {
	w := walker{search: s.search, whole: whole, visit: func(b batch) error { return s.scan(ctx, b, visit) }}
	if err := w.walk(ctx, s.root()); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}
