package committer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/control"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// term is one spell as the leader: it feeds a machine events and does its actions.
type term struct {
	*committer
	session *role.Session
	machine machine
	// janitor keeps to retention.
	janitor   *table.Janitor
	retention time.Duration

	// ordered is the span of our last order on the control topic.
	ordered schemas.Range
	// phase is that order's, and began is when it went out.
	phase protocol.Phase
	began time.Time
	// surveyed is when the last survey, and so the plan in flight, began.
	surveyed time.Time
	// trims is what may go from our topics now that its plan is committed.
	trims map[string]map[int32]schemas.Offset
	// littered says that the shuffle topic may hold the records of a plan that failed.
	littered bool
	// untidy says that the folder may be behind the log.
	untidy bool
	// warned is when each chore last failed aloud.
	warned map[string]time.Time
}

func newTerm(c *committer, s *role.Session) *term {
	return &term{
		committer: c, session: s, machine: machine{Policy: c.Policy, newID: manifest.NewID},
		phase: protocol.Idle, littered: !c.Settings.Built,
		trims: map[string]map[int32]schemas.Offset{}, warned: map[string]time.Time{},
	}
}

func (t *term) run(ctx context.Context) (err error) {
	t.Log.Debug("leading", "version", t.head.Version)
	for err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.session.Member.Changed():
			if !t.session.Assigned()[0] {
				return errDeposed
			}
		case messages := <-t.session.Messages:
			err = t.hear(ctx, messages)
		case <-time.After(time.Until(t.machine.alarm)):
			if t.machine.flight != nil && t.session.Member.Throttled() {
				t.machine.alarm = time.Now().Add(time.Second) // a quota holds the reports back
				continue
			}
			err = t.feed(ctx, woke{})
		}
		if ctx.Err() == nil && (err == nil || errors.Is(err, errGoal)) {
			t.tidy(ctx)
		}
	}
	return err
}

func (t *term) hear(ctx context.Context, messages []control.Message) (err error) {
	for _, m := range messages {
		switch {
		case err != nil:
		case m.Report != nil:
			err = t.feed(ctx, reported{*m.Report})
		case m.Offset >= t.ordered.End:
			err = t.feed(ctx, overruled{})
		}
	}
	return err
}

// feed gives the machine an event, and then the answer to each action it takes.
func (t *term) feed(ctx context.Context, e event) error {
	actions := t.machine.handle(time.Now(), e)
	if f := t.machine.flight; f != nil && t.Progress != nil {
		t.Progress(f.order.Phase, len(f.reports)-f.open, len(f.reports))
	}
	for _, a := range actions {
		answer, err := t.do(ctx, a)
		if err == nil && answer != nil {
			err = t.feed(ctx, answer)
		}
		if _, failed := answer.(faulted); err != nil || failed {
			return err
		}
	}
	return nil
}

// do returns an action's answer, if it has one, or an error that ends the term.
func (t *term) do(ctx context.Context, a action) (answer event, err error) {
	switch a := a.(type) {
	case survey:
		answer, err = t.survey(ctx)
	case announce:
		err = t.announce(ctx, a.order)
	case commit:
		answer, err = t.commit(ctx, a)
	case warn:
		t.metrics.failures.Inc()
		t.phase, t.littered = protocol.Idle, true
		t.Log.Warn("trying again", "version", t.head.Version, "cause", a.err)
	case stop:
		return nil, fault.Permanent(a.err)
	}
	switch {
	case err == nil, errors.Is(err, errGoal), errors.Is(err, role.ErrChanged):
		return answer, err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	default:
		return faulted{err}, nil
	}
}

func (t *term) survey(ctx context.Context) (s surveyed, err error) {
	t.untidy, t.surveyed = true, time.Now()
	if err := t.refresh(ctx); err != nil {
		return s, err
	}
	if s, err = surveySource(ctx, t.session.Client, t.head); err != nil {
		return s, err
	}
	t.metrics.surveyed(s)
	s.shuffle, err = t.session.Client.Topic(ctx, t.Names().Shuffle)
	if errors.Is(err, kafka.ErrNoTopic) {
		return s, role.ErrChanged // the next session creates it
	}
	if err != nil {
		return s, err
	}
	if t.littered {
		t.littered = false
		t.chore(ctx, "trimming", func() error { return t.empty(ctx, s.shuffle) })
	}
	s.replay, err = nextReplay(ctx, t.Store, s.head)
	return s, err
}

// empty trims all of a topic, or plans that keep failing would fill Kafka's disks.
func (t *term) empty(ctx context.Context, topic protocol.Topic) error {
	held, err := t.session.Client.Offsets(ctx, topic)
	ends := map[int32]schemas.Offset{}
	for p, r := range held {
		if r.Len() > 0 {
			ends[int32(p)] = r.End
		}
	}
	return errors.Join(err, t.session.Client.DeleteRecords(ctx, topic.Name, ends))
}

func (t *term) announce(ctx context.Context, order *protocol.Order) (err error) {
	t.enter(order.Phase)
	if t.ordered, err = t.session.Send(ctx, control.Message{Order: order}); err == nil && order.Phase == protocol.Idle {
		t.trims[t.Names().Control] = map[int32]schemas.Offset{0: t.ordered.Start}
	}
	return err
}

// enter times the phase that ends.
func (t *term) enter(phase protocol.Phase) {
	if phase == t.phase {
		return
	}
	if t.phase != protocol.Idle {
		t.metrics.phases.WithLabelValues(string(t.phase)).Observe(time.Since(t.began).Seconds())
		t.Log.Debug("phase done", "phase", t.phase, "took", time.Since(t.began))
	}
	t.phase, t.began = phase, time.Now()
}

func (t *term) commit(ctx context.Context, c commit) (event, error) {
	t.enter("commit")
	// A process that is told to stop gets a moment to bring _master.grid in step.
	ctx, cancel := lingering(ctx, time.Second)
	defer cancel()
	if err := checkStored(ctx, t.Store, c.change.Add); err != nil {
		return nil, err
	}
	head, err := table.Commit(ctx, t.Store, c.base, c.change)
	if err != nil {
		return nil, fmt.Errorf("committing version %d: %w", c.base.Version+1, err)
	}
	t.trims[t.Names().Shuffle], t.untidy = c.shuffled, true
	goal := t.adopt(head)
	t.chore(ctx, "_master.grid", func() error { return head.ReconcileMaster(ctx, t.Store) })
	now := t.metrics.committed(head)
	t.Log.Info("committed", "version", head.Version, "records", head.State.Records-c.base.State.Records,
		"rows", now.rows, "rejects", now.rejects, "segments", len(head.Segments), "took", time.Since(t.surveyed).Round(10*time.Microsecond))
	if goal != nil {
		// Best effort: it only brings lag dashboards up to date.
		_ = t.announce(ctx, idle(head).order)
	}
	return committed{head}, goal
}

// lingering returns a context that ends a while after ctx does.
func lingering(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return late, func() {
		stop()
		cancel()
	}
}

// tidy does the chores that no plan waits for. One that fails is done with the next.
func (t *term) tidy(ctx context.Context) {
	if !t.untidy || t.Settings.Built {
		return
	}
	t.untidy = false
	t.chore(ctx, "_master.grid", func() error { return t.head.ReconcileMaster(ctx, t.Store) })
	if retention := cmp.Or(time.Duration(t.head.Settings.Retention), manifest.DefaultRetention); retention != t.retention {
		t.janitor, t.retention = table.NewJanitor(t.Store, retention), retention
	}
	t.chore(ctx, "clean-up", func() error { return t.janitor.Tidy(ctx, t.head) })
	for topic, before := range t.trims {
		t.chore(ctx, "trimming", func() error { return t.session.Client.DeleteRecords(ctx, topic, before) })
	}
	clear(t.trims)
}

func (t *term) chore(ctx context.Context, name string, do func() error) {
	if err := do(); err != nil && ctx.Err() == nil {
		t.metrics.chores.Inc()
		if time.Since(t.warned[name]) > time.Minute {
			t.warned[name] = time.Now()
			t.Log.Warn("upkeep failed", "chore", name, "cause", err)
		}
	}
}
