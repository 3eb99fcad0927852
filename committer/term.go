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
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/control"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// maxAbandoned is how many failed plans may still be writing.
	maxAbandoned = 16
	// lagInterval is how often the lag is measured during a plan.
	lagInterval = 2 * time.Second
)

// term is one period as the leader: it feeds a machine events and does its actions.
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
	// surveyed is when the last survey, and so the current plan, began.
	surveyed time.Time
	// trims is what may go from our topics now that its plan is committed.
	trims map[string]map[int32]schemas.Offset
	// staleShuffle says that the shuffle topic may hold the records of a plan that failed.
	staleShuffle bool
	// staleFiles says the same of the store, and abandoned has the last such plans of ours.
	staleFiles bool
	abandoned  []string
	// cleanUpDue says that the folder may be behind the log.
	cleanUpDue bool
}

func newTerm(c *committer, s *role.Session) *term {
	return &term{
		committer: c, session: s, machine: machine{Policy: c.Policy, newID: manifest.NewID},
		phase: protocol.Idle, staleShuffle: !c.Settings.Built, staleFiles: !c.Settings.Built,
		trims: map[string]map[int32]schemas.Offset{},
	}
}

func (t *term) run(ctx context.Context) (err error) {
	t.Log.Debug("leading", "version", t.head.Version)
	var measure <-chan time.Time
	if t.Metrics != nil {
		measure = time.Tick(lagInterval)
	}
	for err == nil {
		select {
		case <-measure:
			t.measureLag(ctx)
		case <-ctx.Done():
			return ctx.Err()
		case <-t.session.Member.Changed():
			if !t.session.Assigned()[0] {
				return errDeposed
			}
		case messages := <-t.session.Messages:
			err = t.hear(ctx, messages)
		case <-time.After(time.Until(t.machine.alarm)):
			if t.machine.plan != nil && t.session.Member.Throttled() {
				t.machine.alarm = time.Now().Add(time.Second) // a quota holds the reports back
				continue
			}
			err = t.feed(ctx, woke{})
		}
		if ctx.Err() == nil && (err == nil || errors.Is(err, errGoal)) {
			t.cleanUp(ctx)
		}
	}
	return err
}

// measureLag stands in for the surveys while a plan runs. A failure only leaves the gauge as it was.
func (t *term) measureLag(ctx context.Context) {
	if t.machine.plan == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lagInterval/2)
	defer cancel()
	if held, err := t.session.Client.Offsets(ctx, t.machine.plan.Source); err == nil {
		t.metrics.observe(held)
	}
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
	if p := t.machine.plan; p != nil && t.Progress != nil {
		t.Progress(p.order.Phase, len(p.reports)-p.open, len(p.reports))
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
		t.phase, t.staleShuffle = protocol.Idle, true
		t.staleFiles = true
		if a.abandoned != "" {
			t.abandoned = append(t.abandoned[max(0, len(t.abandoned)-maxAbandoned):], a.abandoned)
		}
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
	t.cleanUpDue, t.surveyed = true, time.Now()
	if err := t.refresh(ctx); err != nil {
		return s, err
	}
	s, err = surveySource(ctx, t.session.Client, t.head)
	if err != nil {
		return s, err
	}
	t.metrics.observe(s.held)
	t.publish(s.head)
	s.shuffle, err = t.session.Client.Topic(ctx, t.Names().Shuffle)
	if errors.Is(err, kafka.ErrNoTopic) {
		return s, role.ErrChanged // the next session creates it
	}
	if err != nil {
		return s, err
	}
	if t.staleShuffle {
		t.staleShuffle = false
		t.maintain(ctx, "trimming", func() error { return t.empty(ctx, s.shuffle) })
	}
	if t.staleFiles {
		t.maintain(ctx, "clean-up", func() (err error) {
			s.orphans, err = t.deleteOrphans(ctx)
			t.staleFiles = s.orphans || err != nil
			return err
		})
	}
	s.orphans, s.room = s.orphans && !t.Settings.Built, store.Room(t.Store)
	s.replay, err = nextReplay(ctx, t.Store, s.head)
	return s, err
}

// unreadableRun is how many rejected records in a row count as a feed that cannot be read.
const unreadableRun = 10

// publish brings the metrics and the readiness up to head.
func (t *term) publish(head *table.Snapshot) totals {
	unreadable := head.State.Unreadable
	t.Reading(unreadable == 0 || unreadable < unreadableRun && len(head.Segments) > 0)
	return t.metrics.committed(head)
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
	t.ordered, err = t.session.Send(ctx, control.Message{Order: order})
	if err == nil && order.Phase == protocol.Idle {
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
	t.trims[t.Names().Shuffle], t.cleanUpDue = c.shuffled, true
	goal := t.adopt(head)
	t.maintain(ctx, "_master.grid", func() error { return head.ReconcileMaster(ctx, t.Store) })
	now := t.publish(head)
	for _, w := range c.warnings {
		t.warn(w)
	}
	t.Log.Info("committed", "version", head.Version, "records", head.State.Records-c.base.State.Records,
		"rows", now.rows, "rejects", now.rejects, "segments", len(head.Segments), "took", time.Since(t.surveyed).Round(10*time.Microsecond))
	if goal != nil {
		// Best effort: it only brings lag dashboards up to date.
		_ = t.announce(ctx, idle(head).order)
	}
	return committed{head}, goal
}

// warn logs a warning once or, if it is of something that goes on, once a minute.
func (t *term) warn(w warning) {
	last, said := t.warned[w.key]
	recurs := w.key == rejectsWarning || w.key == unreadableWarning || w.key == roomWarning
	if !said || recurs && time.Since(last) > time.Minute {
		t.warned[w.key] = time.Now()
		t.Log.Warn(w.text)
	}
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

// cleanUp does the upkeep that no plan waits for. One that fails is done with the next.
func (t *term) cleanUp(ctx context.Context) {
	if !t.cleanUpDue || t.Settings.Built {
		return
	}
	t.cleanUpDue = false
	t.maintain(ctx, "_master.grid", func() error { return t.head.ReconcileMaster(ctx, t.Store) })
	if retention := cmp.Or(time.Duration(t.head.Settings.Retention), manifest.DefaultRetention); retention != t.retention {
		t.janitor, t.retention = table.NewJanitor(t.Store, retention), retention
	}
	t.maintain(ctx, "clean-up", func() error { return t.janitor.Tidy(ctx, t.head) })
	for topic, before := range t.trims {
		t.maintain(ctx, "trimming", func() error { return t.session.Client.DeleteRecords(ctx, topic, before) })
	}
	clear(t.trims)
}

func (t *term) maintain(ctx context.Context, name string, do func() error) {
	if err := do(); err != nil && ctx.Err() == nil {
		t.metrics.chores.Inc()
		if time.Since(t.warned[name]) > time.Minute {
			t.warned[name] = time.Now()
			t.Log.Warn("upkeep failed", "chore", name, "cause", err)
		}
	}
}
