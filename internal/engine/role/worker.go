package role

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport/control"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// pulse is how often a task that is getting somewhere says so.
const pulse = time.Second

// Task is one numbered part of an order.
type Task struct {
	*protocol.Order
	Index  int
	Client *kafka.Client
	moved  atomic.Bool
}

// Progress puts off the plan's deadline. It is cheap, and safe for concurrent use.
func (t *Task) Progress() { t.moved.Store(true) }

// Worker is a partitioner or a reducer.
type Worker struct {
	Seat
	// Takes reports whether the tasks of a phase are this role's.
	Takes func(protocol.Phase) bool
	// Slots is how many tasks run at once.
	Slots int
	// Do runs a task and returns a report with its outcome set.
	Do func(context.Context, *Task) (protocol.Report, error)
}

// Run does the tasks of the partitions that the group assigns, until ctx ends.
func (w Worker) Run(ctx context.Context, env *Env) error {
	return env.Serve(ctx, w.Seat, func(ctx context.Context, s *Session) error {
		ctx, fail := context.WithCancelCause(ctx)
		shift := &shift{
			Worker: w, Session: s, fail: fail, slots: semaphore.NewWeighted(int64(w.Slots)),
			order: &protocol.Order{}, started: map[int]context.CancelFunc{}, done: map[int]bool{},
		}
		defer shift.tasks.Wait()
		defer s.Client.Close() // frees the tasks that wait on a full queue
		defer fail(nil)
		return shift.run(ctx)
	})
}

// shift is a worker during one session.
type shift struct {
	Worker
	*Session
	fail  context.CancelCauseFunc
	slots *semaphore.Weighted
	tasks sync.WaitGroup

	order   *protocol.Order
	started map[int]context.CancelFunc
	// done marks the order's tasks that anyone has reported.
	done map[int]bool
	// indexed is the index's end in each source partition, as last heard.
	indexed []schemas.Offset
	// shuffle is the shuffle topic that this session's clients know.
	shuffle protocol.Topic
}

func (s *shift) run(ctx context.Context) (err error) {
	if s.shuffle, err = s.Client.Topic(ctx, s.Names().Shuffle); err != nil {
		return err
	}
	for {
		publish := false
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.Member.Changed():
			publish = true
		case messages := <-s.Messages:
			for _, m := range messages {
				s.hear(m)
				publish = publish || m.Order != nil && m.Order.Phase == protocol.Idle
			}
			if err := s.checkTopics(ctx); err != nil {
				return err
			}
		}
		if publish && s.Topic == s.Settings.Topic {
			s.Member.Publish(ctx, s.indexed)
		}
		s.dispatch(ctx)
	}
}

func (s *shift) hear(m control.Message) {
	current := func(plan string, phase protocol.Phase) bool { return plan == s.order.Plan.ID && phase == s.order.Phase }
	if o := m.Order; o != nil && o.Phase == protocol.Idle {
		s.indexed = o.Indexed
	}
	if o := m.Order; o != nil && !current(o.Plan.ID, o.Phase) {
		for _, cancel := range s.started {
			cancel()
		}
		s.order = o
		clear(s.started)
		clear(s.done)
	}
	if r := m.Report; r != nil && r.Done() && current(r.Plan, r.Phase) {
		s.done[r.Task] = true
	}
}

// checkTopics ends the session if the plan knows of newer topics than it does.
func (s *shift) checkTopics(ctx context.Context) error {
	plan := &s.order.Plan
	switch {
	case s.order.Phase == protocol.Idle, plan.ID == "":
		return nil
	case plan.Shuffle != s.shuffle:
		return s.Confirm(ctx, s.shuffle)
	case plan.Source.Name == s.shared.Name && plan.Source != s.shared:
		return s.Confirm(ctx, s.shared)
	}
	return nil
}

// dispatch starts the open tasks of the owned partitions, and stops the others.
func (s *shift) dispatch(ctx context.Context) {
	owned := s.Owned()
	if !s.Takes(s.order.Phase) {
		return
	}
	for i, partition := range s.order.Tasks() {
		cancel, started := s.started[i]
		switch wanted := owned[partition] && !s.done[i]; {
		case wanted && !started:
			s.started[i] = s.start(ctx, &Task{Order: s.order, Index: i, Client: s.Client})
		case !wanted && started:
			cancel()
			delete(s.started, i)
		}
	}
}

func (s *shift) start(ctx context.Context, task *Task) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	s.tasks.Go(func() {
		defer cancel()
		if s.slots.Acquire(ctx, 1) != nil {
			return
		}
		go s.reportProgress(ctx, task)
		report, err := s.Do(ctx, task)
		s.slots.Release(1)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			report = protocol.Report{Failed: &protocol.Failed{Error: err.Error(), Permanent: fault.IsPermanent(err)}}
		}
		// The next session finds the task unreported, and does it again.
		if err := s.report(ctx, task, report); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	})
	return cancel
}

func (s *shift) reportProgress(ctx context.Context, task *Task) {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if task.moved.Swap(false) {
				_ = s.report(ctx, task, protocol.Report{}) // the next pulse serves as well
			}
		}
	}
}

func (s *shift) report(ctx context.Context, task *Task, r protocol.Report) error {
	r.Plan, r.Phase, r.Task = task.Plan.ID, task.Phase, task.Index
	_, err := s.Send(ctx, control.Message{Report: &r})
	return err
}
