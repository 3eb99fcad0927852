package committer

import (
	"cmp"
	"context"
	"errors"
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
	c.phase = protocol.Idle
	return &term{
		committer: c, session: s, machine: machine{Policy: c.Policy, newID: manifest.NewID},
		staleShuffle: !c.Settings.Built, staleFiles: !c.Settings.Built,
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
			if p := t.machine.plan; p != nil && p.change == nil && p.order.Phase == protocol.Reducing {
				t.abandon(ctx, p.ID)
			}
			return ctx.Err()
		case <-t.session.Member.Changed():
			if !t.session.Assigned()[0] {
				return errDeposed
			}
		case messages := <-t.session.Messages:
			err = t.hear(ctx, messages)
		case <-time.After(time.Until(t.machine.alarm)):
			var e event = woke{}
			if t.session.Member.Throttled() {
				e = throttled{}
			}
			err = t.feed(ctx, e)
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
	t.showProgress(&t.machine)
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
		t.planFailed(a)
		t.staleShuffle, t.staleFiles = true, true
		t.abandon(ctx, a.abandoned)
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

func (t *term) commit(ctx context.Context, a commit) (event, error) {
	answer, err := t.committer.commit(ctx, a, t.surveyed)
	if answer == nil {
		return nil, err
	}
	t.trims[t.Names().Shuffle], t.cleanUpDue = a.shuffled, true
	if err != nil {
		// Best effort: it only brings lag dashboards up to date.
		_ = t.announce(ctx, idle(t.head).order)
	}
	return answer, err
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
