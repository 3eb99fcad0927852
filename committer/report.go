package committer

import (
	"context"
	"time"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

// unreadableRun is how many rejected records in a row count as a feed that cannot be read.
const unreadableRun = 10

// publish brings the metrics and the readiness up to head.
func (c *committer) publish(head *table.Snapshot) totals {
	unreadable := head.State.Unreadable
	c.Reading(unreadable == 0 || unreadable < unreadableRun && len(head.Segments) > 0)
	return c.metrics.committed(head)
}

// enter times the phase that ends.
func (c *committer) enter(phase protocol.Phase) {
	if phase == c.phase {
		return
	}
	if c.phase != protocol.Idle {
		c.metrics.phases.WithLabelValues(string(c.phase)).Observe(time.Since(c.began).Seconds())
		c.Log.Debug("phase done", "phase", c.phase, "took", time.Since(c.began))
	}
	c.phase, c.began = phase, time.Now()
}

// warn logs a warning once or, if it is of something that goes on, once a minute.
func (c *committer) warn(w warning) {
	last, said := c.warned[w.key]
	recurs := w.key == rejectsWarning || w.key == unreadableWarning || w.key == roomWarning
	if !said || recurs && time.Since(last) > time.Minute {
		c.warned[w.key] = time.Now()
		c.Log.Warn(w.text)
	}
}

func (c *committer) maintain(ctx context.Context, name string, do func() error) {
	if err := do(); err != nil && ctx.Err() == nil {
		c.metrics.upkeepFailures.Inc()
		if time.Since(c.warned[name]) > time.Minute {
			c.warned[name] = time.Now()
			c.Log.Warn("upkeep failed", "task", name, "cause", err)
		}
	}
}

func (c *committer) showProgress(m *machine) {
	if p := m.plan; p != nil && c.Progress != nil {
		c.Progress(p.order.Phase, len(p.reports)-p.open, len(p.reports))
	}
}

func (c *committer) planFailed(w warn) {
	c.metrics.failures.Inc()
	c.phase = protocol.Idle
	if !w.final { // or its requester says why
		c.Log.Warn("trying again", "version", c.head.Version, "cause", w.err)
	}
}
