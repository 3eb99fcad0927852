package committer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

const (
	// maxPoll bounds how long a record after a quiet spell, or a replay, goes unnoticed.
	maxPoll = 2 * time.Second
	// A fault that looks permanent gets a few tries, since user code may call out.
	permanentTries = 3
	// A replay holds up new records, so it gets only a few tries of any kind.
	replayTries = 6
	minBackoff  = 50 * time.Millisecond
	maxBackoff  = 5 * time.Second
	// repeatDelay keeps two committers that each believe they lead from shouting.
	repeatDelay = 500 * time.Millisecond
)

// machine makes all of a leader's decisions: an event in, actions out, and no
// I/O or clock of its own. A new leader starts a new machine, and so never
// adopts an old plan.
type machine struct {
	Policy
	newID func() string

	// alarm is when the machine wants to hear woke.
	alarm   time.Time
	greeted bool
	plan    *plan
	// due is when the next plan may be cut.
	due time.Time
	// deadline is when the current plan fails, unless it makes progress.
	deadline time.Time
	// These count the failures since the last commit: all, permanent ones, and missed deadlines.
	failures, permanent, stalls int
	// weights has what an offset of each source partition last weighed.
	weights map[int32]float64
	// settled is set once resettling has failed, so that the next commit rules it out.
	settled bool
	// fenced says that the last commit, or the one under way, is only there to make orphans safe to delete.
	fenced bool
	// replaying is the replay that was last tried.
	replaying struct {
		id       string
		failures int
		// refusal is set once it has been given up.
		refusal error
	}
}

func (m *machine) handle(now time.Time, e event) []action {
	switch e := e.(type) {
	case woke:
		return m.onWoke(now)
	case surveyed:
		return m.onSurveyed(now, e)
	case reported:
		return m.onReported(now, &e.Report)
	case overruled:
		if m.plan != nil && now.Add(repeatDelay).Before(m.alarm) {
			m.alarm = now.Add(repeatDelay)
		}
	case throttled:
		if m.plan == nil {
			return m.onWoke(now)
		}
		m.alarm = now.Add(time.Second)
	case committed:
		return m.onCommitted(now, e.head)
	case faulted:
		return m.fail(now, e.err)
	}
	return nil
}

func (m *machine) onWoke(now time.Time) []action {
	switch {
	case m.plan == nil:
		return []action{survey{}}
	case now.Before(m.deadline):
		m.alarm = m.deadline
		return []action{announce{m.plan.order}}
	default:
		m.stalls++
		return m.fail(now, m.plan.stalled(m.timeout(m.stalls-1)))
	}
}

// timeout doubles with each missed deadline, in case the work is only slow.
func (m *machine) timeout(stalls int) time.Duration { return m.Deadline << min(stalls, 4) }

func (m *machine) onSurveyed(now time.Time, s surveyed) (actions []action) {
	s.oneOff = m.OneOff
	if !m.greeted {
		m.greeted, actions = true, []action{idle(s.head)}
	}
	if err := s.checkSource(); err != nil {
		return []action{stop{err}}
	}
	var next *plan
	var err error
	switch {
	case s.orphans && !m.fenced:
		m.fenced = true
		return append(actions, s.emptyCommit(m.newID()))
	case s.replay != nil:
		next, err = s.cutReplay()
		if r := &m.replaying; r.id != s.replay.ID {
			r.id, r.failures, r.refusal = s.replay.ID, 0, nil
			m.failures, m.permanent = 0, 0 // it may be what cures them
		}
		err = cmp.Or(m.replaying.refusal, err)
		if err != nil {
			m.fenced = false
			return append(actions, s.refuse(m.newID(), err))
		}
	case !now.Before(m.due):
		next, err = s.cut(m.Policy)
		if err != nil {
			return []action{stop{err}}
		}
	}
	if next == nil {
		if !now.Before(m.due) {
			m.failures, m.permanent = 0, 0 // nothing is left that could fail
		}
		m.sleep(now)
		return actions
	}
	m.plan, m.due = next, now.Add(m.Interval)
	next.state.Settled = next.state.Settled || m.settled
	next.launch(m.newID(), m.PlanSize, m.weights)
	return append(actions, m.proceed(now, nil)...)
}

func (m *machine) sleep(now time.Time) {
	m.alarm = now.Add(min(m.Interval, maxPoll))
	if m.due.After(now) && m.due.Before(m.alarm) {
		m.alarm = m.due
	}
}

func (m *machine) onReported(now time.Time, r *protocol.Report) []action {
	p := m.plan
	if p == nil || !p.awaits(r) {
		return nil
	}
	if r.Failed != nil {
		err := errors.New(r.Failed.Error)
		if r.Failed.Permanent {
			err = fault.Permanent(err)
		}
		return m.fail(now, err)
	}
	if r.Done() {
		p.reports[r.Task] = r
		p.open--
	}
	if p.open > 0 {
		// An alarm that is set before the deadline repeats the order, and stays.
		repeating := m.alarm.Before(m.deadline)
		m.deadline = now.Add(m.timeout(m.stalls))
		if !repeating {
			m.alarm = m.deadline
		}
		return nil
	}
	return m.proceed(now, p.advance())
}

// proceed announces the plan's order, or passes over a phase that has no tasks.
func (m *machine) proceed(now time.Time, err error) []action {
	p := m.plan
	for err == nil && p.open == 0 && p.change == nil {
		if p.successor == nil {
			err = p.advance()
			continue
		}
		p = p.successor
		p.launch(m.newID(), m.PlanSize, m.weights)
	}
	m.plan = p
	if m.weights == nil {
		m.weights = map[int32]float64{}
	}
	maps.Copy(m.weights, p.weights)
	m.deadline = now.Add(m.timeout(m.stalls))
	m.alarm = m.deadline
	switch {
	case errors.As(err, new(refusal)):
		m.permanent = permanentTries
		return m.fail(now, fault.Permanent(err))
	case err != nil:
		return m.fail(now, err)
	case p.change != nil:
		return []action{commit{p.cutFrom.head, *p.change, p.shuffled(), p.warnings}}
	default:
		return []action{announce{p.order}}
	}
}

func (m *machine) onCommitted(now time.Time, head *table.Snapshot) []action {
	if m.plan == nil || m.plan.backlog {
		m.due = now
	}
	if m.plan != nil || !m.fenced {
		m.failures, m.permanent, m.stalls, m.fenced, m.settled = 0, 0, 0, false, false
	}
	m.plan = nil
	m.sleep(now)
	if !m.due.After(now) {
		m.alarm = now
	}
	return []action{idle(head)}
}

// fail gives up the current plan, if any. One that got as far as its commit is not
// abandoned, as that may have succeeded.
func (m *machine) fail(now time.Time, err error) []action {
	p := m.plan
	failed := warn{err: err}
	m.fenced = m.fenced && p != nil // a fence that failed is tried again
	if p != nil {
		m.due = now
		if p.change == nil {
			failed.abandoned = p.ID
		}
	}
	m.plan, m.alarm = nil, now.Add(min(minBackoff<<min(m.failures, 10), maxBackoff))
	m.failures++
	if fault.IsPermanent(err) {
		m.permanent++
	}
	// A replay that cannot be done must not stop the deployment that serves it.
	if r := &m.replaying; p != nil && p.replay != nil {
		r.failures++
		if m.permanent >= permanentTries || r.failures >= replayTries {
			r.refusal, m.permanent, failed.final = err, 0, true
			return []action{failed}
		}
	}
	// Nor must its oldest records, which only resettling reads.
	if p != nil && p.replay == nil && p.resettling && len(p.Replayed) > 0 && (m.permanent > 0 || m.failures >= replayTries) {
		m.settled, m.permanent = true, 0
	}
	switch {
	case m.permanent >= permanentTries, m.permanent > 0 && m.FailFast:
		return []action{stop{err}}
	case m.Tries > 0 && m.failures >= m.Tries:
		return []action{stop{fmt.Errorf("gave up after %d tries: %w", m.failures, err)}}
	default:
		return []action{failed}
	}
}

// idle tells the workers to drop whatever they have, and where the index ends.
func idle(head *table.Snapshot) announce {
	order := &protocol.Order{Phase: protocol.Idle}
	for _, p := range head.State.Sources {
		order.Indexed = append(order.Indexed, p.End)
	}
	return announce{order}
}
