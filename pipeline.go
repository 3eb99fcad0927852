package shapeloom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/committer"
	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/reducer"
	"github.com/shapeloom/shapeloom/schemas"
)

// A bounded command rides out a short outage, and then says what is wrong.
const (
	boundedTries   = 8
	boundedTimeout = time.Minute
)

// pipeline is the roles of one process, and what they share.
type pipeline struct {
	Options
	store  store.Store
	kafka  kafka.Config
	client *kafka.Client
	job    job.Job
	// oneOff marks a build, or a replay into a new index.
	oneOff bool
	// correction is the id of the replay that Run has asked for, if any.
	correction string
}

// connect opens the store at location, and checks that it and Kafka can be used.
func (p *pipeline) connect(ctx context.Context, location string) (err error) {
	p.kafka.Brokers, p.kafka.Options = p.Brokers, p.Kafka
	p.store, err = store.Open(ctx, location)
	if err != nil {
		return err
	}
	checks, checking := errgroup.WithContext(ctx)
	checks.Go(func() error { return p.kafka.Check(checking) })
	checks.Go(func() error { return reachable(checking, p.store) })
	if err := checks.Wait(); err != nil {
		return err
	}
	p.client, err = p.kafka.Connect("setup")
	p.kafka.Metrics = p.Metrics
	return err
}

// reachable says within seconds why a store does not answer.
func reachable(ctx context.Context, st store.Store) error {
	const wait = 10 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("no answer from %s in %v", st.Location(""), wait))
	defer cancel()
	return fault.Retry(ctx, startTimeout, func() error {
		_, err := st.List(ctx, manifest.RejectsFolder, "") // small in any index
		return err
	})
}

// reaches returns the goal of indexing each partition up to its offset in until.
func reaches(until map[int32]schemas.Offset) func(*table.Snapshot) bool {
	return func(head *table.Snapshot) bool {
		for p, end := range until {
			if sources := head.State.Sources; end > 0 && (int(p) >= len(sources) || sources[p].End < end) {
				return false
			}
		}
		return true
	}
}

// environment returns what the roles run in, and the committer's options.
func (p *pipeline) environment(head *table.Snapshot, until map[int32]schemas.Offset, goal func(*table.Snapshot) bool) (*role.Env, committer.Options) {
	ready := &readiness{roles: p.Roles, tell: p.Ready, joined: map[string]bool{}}
	env := &role.Env{
		Store: p.store, Kafka: p.kafka, Settings: head.Settings, Log: p.Log, Metrics: p.Metrics,
		SessionTimeout: p.SessionTimeout, Ready: ready.join,
	}
	options := committer.Options{
		Interval: p.Interval, Deadline: p.Deadline, PlanSize: cmp.Or(p.PlanSize, DefaultPlanSize), Until: until, SkipLost: p.SkipLost, OneOff: p.oneOff,
		ShufflePartitions: cmp.Or(p.ShufflePartitions, DefaultShufflePartitions), Goal: goal, Reading: ready.read,
		Progress: func(phase protocol.Phase, done, total int) { p.Progress(string(phase), int64(done), int64(total)) },
	}
	if goal != nil {
		env.RetryTimeout, options.Tries, options.Interval = boundedTimeout, boundedTries, min(p.Interval, 100*time.Millisecond)
	}
	return env, options
}

// mapping and reducing share out the budget. The rest is for buffers in flight and the garbage collector.
func (p *pipeline) mapping(env *role.Env) *role.Env  { return env.WithMemory(p.Memory / 8) }
func (p *pipeline) reducing(env *role.Env) *role.Env { return env.WithMemory(p.Memory / 2) }

// play runs the process's roles until a version meets goal, and returns that
// version. With no goal it runs until ctx ends. until is as in committer.Policy.
func (p *pipeline) play(ctx context.Context, head *table.Snapshot, until map[int32]schemas.Offset, goal func(*table.Snapshot) bool) (*table.Snapshot, error) {
	env, options := p.environment(head, until, goal)
	if p.Roles&Committer != 0 && !head.Settings.Built {
		if err := p.prepareDeployment(ctx, head); err != nil {
			return head, err
		}
	}
	if goal != nil && goal(head) {
		if err := committer.Check(ctx, p.client, head); err != nil {
			return head, err
		}
		return head, fault.Retry(ctx, startTimeout, func() error { return head.ReconcileMaster(ctx, p.store) })
	}
	if p.Roles&Committer != 0 {
		// So that this process's workers need not wait for them.
		if err := committer.CreateTopics(ctx, p.client, env.Names(), options.ShufflePartitions); err != nil {
			return head, err
		}
	}

	errGoal := errors.New("the goal is met")
	roles, ctx := errgroup.WithContext(ctx)
	mapping, reducing := p.mapping(env), p.reducing(env)
	if p.Roles&Partitioner != 0 {
		roles.Go(func() error {
			if err := p.partitioner().Check(env.Settings); err != nil {
				return err
			}
			return partitioner.Worker(mapping, p.partitioner()).Run(ctx, mapping)
		})
	}
	if p.Roles&Reducer != 0 {
		roles.Go(func() error { return reducer.Worker(reducing, p.job).Run(ctx, reducing) })
	}
	if p.Roles&Committer != 0 {
		roles.Go(func() (err error) {
			head, err = committer.Run(ctx, env, head, options)
			if err == nil {
				err = errGoal
			}
			return err
		})
	}
	if err := roles.Wait(); !errors.Is(err, errGoal) {
		return head, err
	}
	return head, nil
}

// prepareDeployment is what a committer does to an index before its first plan.
func (p *pipeline) prepareDeployment(ctx context.Context, head *table.Snapshot) error {
	if p.ShufflePartitions != 0 {
		shuffle, err := p.client.Topic(ctx, protocol.NamesOf(head.Settings.ID).Shuffle)
		if err == nil && shuffle.Partitions != p.ShufflePartitions {
			return fmt.Errorf("the index's shuffle topic has %d partitions, not %d: leave --shuffle-partitions out, or stop every role "+
				"and run 'shapeloom remove', after which the topic is made anew", shuffle.Partitions, p.ShufflePartitions)
		}
	}
	return fault.Retry(ctx, startTimeout, func() error { return table.Mark(ctx, p.store, table.LiveMarker) })
}

func (p *pipeline) partitioner() partitioner.Options {
	return partitioner.Options{Job: p.job, Mapper: p.Mapper, Registry: p.Registry}
}
