package role

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport/control"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// progressInterval is how often a task that is getting somewhere says so.
const progressInterval = time.Second

// minTaskMemory is the least of a role's budget that a task needs to read from Kafka.
const minTaskMemory = 4 << 20

// Run does the tasks of the partitions that the group assigns, until ctx ends.
func (w Worker) Run(ctx context.Context, env *Env) error {
	w.Concurrency = min(w.Concurrency, max(1, int(env.Memory/minTaskMemory)))
	sized := *env
	sized.Kafka = env.Kafka.Within(env.Memory, w.Concurrency)
	return sized.Serve(ctx, w.Membership, func(ctx context.Context, s *Session) error {
		ctx, fail := context.WithCancelCause(ctx)
		worker := &workerSession{
			Worker: w, Session: s, fail: fail, slots: semaphore.NewWeighted(int64(w.Concurrency)),
			order: &protocol.Order{}, started: map[int]context.CancelFunc{}, done: map[int]bool{},
			offsets: make(chan []schemas.Offset, 1),
		}
		defer worker.tasks.Wait()
		defer s.Client.Close() // frees the tasks that wait on a full queue
		defer fail(nil)
		worker.tasks.Go(func() { worker.commitOffsets(ctx) })
		return worker.run(ctx)
	})
}

// workerSession is a worker during one session.
type workerSession struct {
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
	// offsets holds the newest of those that commitOffsets has yet to take.
	offsets chan []schemas.Offset
	// shuffle is the shuffle topic that this session's clients know.
	shuffle protocol.Topic
}

func (s *workerSession) run(ctx context.Context) (err error) {
	s.shuffle, err = s.Client.Topic(ctx, s.Names().Shuffle)
	if err != nil {
		return err
	}
	for {
		commit := false
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.Member.Changed():
			commit = true
		case messages := <-s.Messages:
			for _, m := range messages {
				s.handle(m)
				commit = commit || m.Order != nil && m.Order.Phase == protocol.Idle
			}
			if err := s.checkTopics(ctx); err != nil {
				return err
			}
		}
		if commit && s.Topic == s.Settings.Topic {
			select {
			case <-s.offsets:
			default:
			}
			s.offsets <- s.indexed
		}
		s.dispatch(ctx)
	}
}

// commitOffsets keeps lag dashboards current, without holding up any task.
func (s *workerSession) commitOffsets(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case offsets := <-s.offsets:
			s.Member.CommitOffsets(ctx, s.Names().Lag, offsets)
		}
	}
}

func (s *workerSession) handle(m control.Message) {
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
func (s *workerSession) checkTopics(ctx context.Context) error {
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

// dispatch starts the open tasks of the assigned partitions, and stops the others.
func (s *workerSession) dispatch(ctx context.Context) {
	assigned := s.Assigned()
	if !s.Handles(s.order.Phase) {
		return
	}
	for i, partition := range s.order.Tasks() {
		cancel, started := s.started[i]
		switch wanted := assigned[partition] && !s.done[i]; {
		case wanted && !started:
			s.started[i] = s.start(ctx, &Task{Order: s.order, Index: i, Source: kafka.Transport{Client: s.Client}, Shuffle: kafka.Transport{Client: s.Client}})
		case !wanted && started:
			cancel()
			delete(s.started, i)
		}
	}
}

func (s *workerSession) start(ctx context.Context, task *Task) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	s.tasks.Go(func() {
		defer cancel()
		if s.slots.Acquire(ctx, 1) != nil {
			return
		}
		go s.reportProgress(ctx, task)
		report := s.Work(ctx, task)
		s.slots.Release(1)
		if ctx.Err() != nil {
			return
		}
		// The next session finds the task unreported, and does it again.
		if err := s.report(ctx, report); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
	})
	return cancel
}

func (s *workerSession) reportProgress(ctx context.Context, task *Task) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			// Waiting out a quota counts, since a new plan would only have to wait again.
			if task.progressed.Swap(false) || s.Client.Throttled() {
				_ = s.report(ctx, task.address(protocol.Report{})) // the next report serves as well
			}
		}
	}
}

func (s *workerSession) report(ctx context.Context, r protocol.Report) error {
	_, err := s.Send(ctx, control.Message{Report: &r})
	return err
}
