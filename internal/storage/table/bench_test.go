package table

import (
	"fmt"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

// built returns an index of two versions, with eight segments to a cell.
func built(b *testing.B, segments int) *index {
	x := newIndex(b)
	c := unchanged(x.head())
	for i := range segments {
		cell := manifest.CellID(i / 8)
		c.Add = append(c.Add, fakeSegment(x.head(), cell, 1000))
		if i%8 == 0 {
			c.Layout.Cells = append(c.Layout.Cells, manifest.Cell{ID: cell, Box: c.Add[i].Extent})
		}
	}
	x.versions, x.janitor = []*Snapshot{must(Commit(b.Context(), x.st, x.head(), c))}, NewJanitor(x.st, time.Hour)
	return x
}

// churn commits a small plan, with its upkeep, that leaves as many segments as it found.
func (x *index) churn() {
	ctx, c := x.t.Context(), unchanged(x.head())
	c.State.Records++
	c.Remove = x.head().Segments[:4]
	for _, old := range c.Remove {
		c.Add = append(c.Add, fakeSegment(x.head(), old.Cell, old.Rows+1))
	}
	x.versions = []*Snapshot{must(Commit(ctx, x.st, x.head(), c))}
	check(x.t, x.head().ReconcileMaster(ctx, x.st))
	check(x.t, x.janitor.Tidy(ctx, x.head()))
}

func BenchmarkLoad(b *testing.B) {
	for _, size := range []struct{ segments, commits int }{{40, 0}, {320, 0}, {320, 1000}, {100_000, 75}} {
		b.Run(fmt.Sprintf("segments=%d/commits=%d", size.segments, size.commits), func(b *testing.B) {
			x := built(b, size.segments)
			for range size.commits {
				x.churn()
			}
			b.ReportAllocs()
			for b.Loop() {
				must(Load(b.Context(), x.st))
			}
		})
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, size := range []struct{ segments, commits int }{{320, 100}, {320, 1000}, {100_000, 1}} {
		b.Run(fmt.Sprintf("segments=%d/commits=%d", size.segments, size.commits), func(b *testing.B) {
			x := built(b, size.segments)
			for range size.commits {
				x.churn()
			}
			b.ReportAllocs()
			for b.Loop() {
				x.churn()
			}
		})
	}
}
