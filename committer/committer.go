// Package committer cuts plans, collects their reports and seals, and commits
// each as the next version. Any number may run: a consumer group elects one, and
// the log's create-if-absent keeps a deposed one harmless.
//
// Its decisions are a pure state machine, with Kafka and the store at the edge.
// It never reads a source record or a row.
package committer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// Policy says when to cut plans and when to give them up.
type Policy struct {
	// Interval is the time between cuts while there is no backlog.
	Interval time.Duration
	// Deadline is how long a plan may go without progress.
	Deadline time.Duration
	// PlanSize caps the estimated weight of a deployment's plan.
	PlanSize int64
	// Until, unless nil, is how far to read each partition. One that it lacks is not read.
	Until map[int32]schemas.Offset
	// SkipLost records a gap, and goes on, where retention has overtaken the index.
	SkipLost bool
	// OneOff refuses a first plan in which no record can be read, as a build or a replay should.
	OneOff bool
	// FailFast ends the committer at its first permanent fault.
	FailFast bool
	// Tries is how many failures in a row end the committer; 0 is no limit.
	Tries int
}

// Options are a committer's own settings.
type Options struct {
	Policy
	// ShufflePartitions applies if the shuffle topic has to be created.
	ShufflePartitions int32
	// Goal, if set, ends the committer at the first version that meets it, whoever commits that.
	Goal func(*table.Snapshot) bool
	// Reading, if set, hears whether the source's records can be read, as against all being rejected.
	Reading func(bool)
	// Progress, if set, hears how many tasks of the current phase are done.
	Progress func(phase protocol.Phase, done, total int)
}

// committer is what lasts from one session to the next.
type committer struct {
	Options
	*role.Env
	head    *table.Snapshot
	metrics *metrics
	// phase is that of the last order, and began is when it went out.
	phase protocol.Phase
	began time.Time
	// warned is when each warning was last logged.
	warned map[string]time.Time
}

func newCommitter(env *role.Env, head *table.Snapshot, options Options) *committer {
	c := &committer{Options: options, Env: env, head: head, phase: protocol.Idle, metrics: newMetrics(env.Metrics), warned: map[string]time.Time{}}
	if c.Reading == nil {
		c.Reading = func(bool) {}
	}
	return c
}

// Run serves as a committer until ctx ends or the goal is met, and returns the
// newest version it knows. Programs call it through package shapeloom.
func Run(ctx context.Context, env *role.Env, head *table.Snapshot, options Options) (*table.Snapshot, error) {
	c := newCommitter(env, head, options)
	membership := role.Membership{
		Role: "committer", Group: env.Names().Committers, Topic: env.Names().Control,
		Prepare: func(ctx context.Context, client *kafka.Client) error {
			return CreateTopics(ctx, client, env.Names(), options.ShufflePartitions)
		},
	}
	err := env.Serve(ctx, membership, c.serve)
	if err == nil && !head.Settings.Built {
		err = fault.Retry(ctx, env.RetryTimeout, func() error { return c.head.ReconcileMaster(ctx, c.Store) })
	}
	return c.head, err
}

// CreateTopics creates an index's own topics, unless they exist. Nothing in them
// outlives a plan, so retention only backs up the trimming.
func CreateTopics(ctx context.Context, client *kafka.Client, names protocol.Names, shufflePartitions int32) error {
	configs := map[string]string{
		"cleanup.policy":    "delete",
		"max.message.bytes": "2097152",
		"retention.ms":      "86400000",
		"retention.bytes":   "-1",
		// Kafka frees the disk only a whole log segment at a time.
		"segment.bytes": "67108864",
	}
	// Both are tried, so that an operator who must create them learns of both.
	// The small one goes first, since a broker announces no topic while it makes another's logs.
	_, control := client.Ensure(ctx, names.Control, 1, configs)
	_, shuffle := client.Ensure(ctx, names.Shuffle, shufflePartitions, configs)
	return errors.Join(shuffle, control)
}

// errGoal and errDeposed end a term.
var errGoal, errDeposed = errors.New("the goal is met"), errors.New("another committer leads")

// serve stands by, and leads whenever the group gives it the control partition.
func (c *committer) serve(ctx context.Context, s *role.Session) error {
	for {
		err := c.standBy(ctx, s)
		if err == nil {
			c.metrics.leader.Set(1)
			err = newTerm(c, s).run(ctx)
			c.metrics.standBy()
			c.Reading(true)
		}
		if errors.Is(err, errGoal) {
			return nil
		}
		if !errors.Is(err, errDeposed) {
			return err
		}
	}
}

func (c *committer) standBy(ctx context.Context, s *role.Session) error {
	var poll <-chan time.Time
	if c.Goal != nil {
		poll = time.Tick(250 * time.Millisecond)
	}
	for !s.Assigned()[0] {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.Member.Changed():
		case <-s.Messages:
		case <-poll:
			if err := c.refresh(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh moves to the log's head, and returns errGoal if that meets the goal.
func (c *committer) refresh(ctx context.Context) error {
	head, err := c.head.Refresh(ctx, c.Store)
	for _, final := range []error{table.ErrCorrupt, table.ErrNoIndex, table.ErrReplaced, table.ErrUnsupported} {
		if errors.Is(err, final) {
			err = fault.Permanent(err)
		}
	}
	if err != nil {
		return fmt.Errorf("reading the version log: %w", err)
	}
	return c.adopt(head)
}

func (c *committer) adopt(head *table.Snapshot) error {
	c.head = head
	if c.Goal != nil && c.Goal(head) {
		return errGoal
	}
	return nil
}
