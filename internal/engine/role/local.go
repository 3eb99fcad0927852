package role

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport/local"
)

// Local is workers in the committer's own process, which need no group and no control topic.
type Local struct {
	Workers []Worker
	Source  *local.Source
	Shuffle *local.Shuffle
}

// Do runs an order's tasks, and yields each one's report. No task outlives the loop.
func (l Local) Do(ctx context.Context, order *protocol.Order) iter.Seq[protocol.Report] {
	return func(yield func(protocol.Report) bool) {
		if order.Phase == protocol.Reducing {
			l.Source.Release()
		} else {
			l.Shuffle.Clear()
		}
		ctx, cancel := context.WithCancel(ctx)
		tasks := len(order.Tasks())
		reports := make(chan protocol.Report, tasks)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		var taken atomic.Int64
		for _, w := range l.Workers {
			if !w.Handles(order.Phase) {
				continue
			}
			for range w.Concurrency {
				running.Go(func() {
					for i := int(taken.Add(1)) - 1; i < tasks && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
						reports <- w.Work(ctx, &Task{Order: order, Index: i, Source: l.Source, Shuffle: l.Shuffle})
					}
				})
			}
		}
		for range tasks {
			select {
			case <-ctx.Done():
				return
			case report := <-reports:
				if ctx.Err() != nil || !yield(report) {
					return
				}
			}
		}
	}
}
