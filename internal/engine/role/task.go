package role

import (
	"context"
	"sync/atomic"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
)

// Task is one numbered part of an order.
type Task struct {
	*protocol.Order
	Index      int
	Source     transport.Source
	Shuffle    transport.Shuffle
	progressed atomic.Bool
}

// Progress extends the plan's deadline. It is cheap, and safe for concurrent use.
func (t *Task) Progress() {
	if !t.progressed.Load() { // a store waits for all earlier ones
		t.progressed.Store(true)
	}
}

// Worker is a partitioner or a reducer.
type Worker struct {
	Membership
	// Handles reports whether the tasks of a phase are this role's.
	Handles func(protocol.Phase) bool
	// Concurrency is how many tasks run at once, if the memory allows.
	Concurrency int
	// Do runs a task and returns a report with its outcome set.
	Do func(context.Context, *Task) (protocol.Report, error)
}

// Work does a task, and reports its outcome or its failure.
func (w Worker) Work(ctx context.Context, task *Task) protocol.Report {
	report, err := w.Do(ctx, task)
	if err != nil {
		report = protocol.Report{Failed: &protocol.Failed{Error: err.Error(), Permanent: fault.IsPermanent(err)}}
	}
	return task.address(report)
}

func (t *Task) address(r protocol.Report) protocol.Report {
	r.Plan, r.Phase, r.Task = t.Plan.ID, t.Phase, t.Index
	return r
}
