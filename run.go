package shapeloom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/shapeloom/shapeloom/internal/engine/job/history"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// startTimeout is how long a store may fail at the start before that is an error.
const startTimeout = 3 * time.Second

// Run keeps an index current with its topic, from where the index ends. A
// committer creates the index if it is absent, and the other roles wait for it.
// The end of ctx is no error, unless it cuts Options.UntilCaughtUp short.
func Run(ctx context.Context, options Options) (result Result, err error) {
	defer func() {
		if ctx.Err() != nil && !options.UntilCaughtUp {
			err = nil
		}
	}()
	p, err := deploy(ctx, options, "Run")
	if err != nil {
		return result, err
	}
	defer p.client.Close()
	if p.UntilCaughtUp && p.Roles&Committer == 0 {
		return result, badOptions("only a committer can run until caught up")
	}
	head, err := p.open(ctx)
	if err != nil {
		return result, err
	}
	var until map[int32]schemas.Offset
	var goal func(*table.Snapshot) bool
	if p.UntilCaughtUp {
		until, err = p.resolve(ctx, head.Settings, schemas.Latest())
		if err != nil {
			return result, err
		}
		goal = func(s *table.Snapshot) bool {
			return reaches(until)(s) && (p.correction == "" || s.State.Outcome(p.correction) != nil)
		}
	}
	end, err := p.play(ctx, head, until, goal)
	return resultOf(head, end), err
}

// deploy connects to the user's own Kafka.
func deploy(ctx context.Context, options Options, call string) (*pipeline, error) {
	options, err := options.prepare(call)
	if err != nil {
		return nil, err
	}
	p := &pipeline{Options: options, job: history.Job{}}
	if len(p.Brokers) == 0 {
		return nil, badOptions("--brokers is required")
	}
	return p, p.connect(ctx, p.Index)
}

// load returns the index's head, or nil if there is no index.
func (p *pipeline) load(ctx context.Context) (head *table.Snapshot, err error) {
	err = fault.Retry(ctx, startTimeout, func() (err error) {
		head, err = table.Load(ctx, p.store)
		if errors.Is(err, table.ErrNoIndex) {
			return nil
		}
		return err
	})
	if err == nil && head != nil && head.Settings.Built {
		return nil, fmt.Errorf("%s was built from files, and follows no topic: name a new index", p.Index)
	}
	return head, err
}

func (p *pipeline) probe(ctx context.Context) error {
	return fault.Retry(ctx, startTimeout, func() error { return store.Probe(ctx, p.store) })
}

// open returns the head of an index that agrees with the options.
func (p *pipeline) open(ctx context.Context) (*table.Snapshot, error) {
	head, err := p.load(ctx)
	if err == nil && head == nil && p.Roles&Committer != 0 {
		head, err = p.start(ctx, nil)
	} else if err == nil && p.Roles != Partitioner {
		err = p.probe(ctx)
	}
	if errors.Is(err, syscall.ENOSPC) && head != nil && p.Roles&Committer != 0 {
		// Retired files may be what fills the disk, and nothing else would delete them.
		retention := cmp.Or(p.Retention, time.Duration(head.Settings.Retention), manifest.DefaultRetention)
		_ = table.NewJanitor(p.store, retention).Tidy(ctx, head) // which has no room for its checkpoint, but goes on
		err = p.probe(ctx)
	}
	if err == nil && head == nil {
		p.Log.Info("waiting for a committer to create the index", "index", p.Index)
		err = fault.Retry(ctx, 0, func() (err error) {
			head, err = table.Load(ctx, p.store)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	p.Log.Info("following", "index", p.Index, "id", head.Settings.ID, "topic", head.Settings.Topic, "version", head.Version)
	err = fault.Retry(ctx, startTimeout, func() error {
		agreed, err := p.agree(ctx, head)
		if errors.Is(err, table.ErrSuperseded) {
			agreed, _ = head.Refresh(ctx, p.store)
		}
		head = cmp.Or(agreed, head)
		return err
	})
	return head, err
}

// agree checks the options against the stored settings, and commits a new
// retention or Format.PlanarEdges. While the index has no rows, a mistake in the other settings is
// mended just by running again.
func (p *pipeline) agree(ctx context.Context, head *table.Snapshot) (*table.Snapshot, error) {
	wanted, err := p.overlay(head.Settings)
	if err == nil {
		err = errors.Join(p.checkCells(head.Layout), p.checkFrom(head.Settings))
	}
	if err != nil {
		return nil, fault.Permanent(err)
	}
	if p.CRS == head.State.CRS {
		wanted.CRS = head.Settings.CRS
	}
	state, commits := head.State, p.Roles&Committer != 0
	switch err := disagreement(head.Settings, wanted); {
	case err == nil && (!commits || wanted.Retention == head.Settings.Retention && wanted.Format.PlanarEdges == head.Settings.Format.PlanarEdges):
		return head, nil
	case err == nil:
	case !commits || len(head.Segments) > 0 || wanted.Topic != head.Settings.Topic:
		return nil, fault.Permanent(err)
	case state.Records > 0:
		return head, p.correct(ctx, head, wanted)
	default:
		state.CRS = wanted.CRS
	}
	state.Plan = manifest.NewID()
	return table.Commit(ctx, p.store, head, table.Change{Settings: wanted, State: state, Layout: head.Layout})
}

// checkFrom refuses a start other than the one that the index was made with.
func (p *pipeline) checkFrom(stored manifest.Settings) error {
	switch from := p.From.String(); {
	case from == "" || from == stored.From || from == schemas.Earliest().String() && stored.From == "":
	case stored.From == "":
		p.Log.Warn("--from applies only to a new index: this one goes on from where it ends", "from", from)
	default:
		return fmt.Errorf("the index was started from %s, not %s, and goes on from where it ends: leave --from out, or use replay", stored.From, from)
	}
	return nil
}

// start creates an index that begins at Options.From, unless another process is
// quicker. until is as in manifest.Settings.
func (p *pipeline) start(ctx context.Context, until map[int32]schemas.Offset) (*table.Snapshot, error) {
	if p.Topic == "" {
		return nil, badOptions("there is no index at %s, and a new one needs --topic", p.Index)
	}
	settings, layout, err := p.newSettings()
	if err != nil {
		return nil, err
	}
	topic, err := p.source(ctx, settings)
	if err != nil {
		return nil, err
	}
	settings.TopicID, settings.From, settings.Until = topic.ID, p.From.Or(schemas.Earliest()).String(), until
	held, err := p.client.Offsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	from, err := p.resolveStart(ctx, topic, held, nil)
	if err != nil {
		return nil, err
	}
	sources := make([]manifest.Progress, len(held))
	for partition := range sources {
		start, named := from[int32(partition)]
		if !named {
			return nil, fmt.Errorf("--from leaves out partition %d of topic %s: a new index needs a start in each", partition, topic.Name)
		}
		sources[partition].Range = schemas.Range{Start: start, End: start}
	}
	if err := p.probe(ctx); err != nil {
		return nil, err
	}
	if err := fault.Retry(ctx, startTimeout, func() error { return table.CheckVacant(ctx, p.store, false) }); err != nil {
		// The files may be the first segments of an index that has just appeared.
		if head, _ := p.load(ctx); head != nil {
			return head, nil
		}
		return nil, err
	}
	return p.create(ctx, settings, layout, sources)
}

// create commits version 0, or returns the head of the index that got there first.
func (p *pipeline) create(ctx context.Context, settings manifest.Settings, layout manifest.Layout, sources []manifest.Progress) (head *table.Snapshot, err error) {
	change := table.Change{Settings: settings, Layout: layout, State: manifest.State{Plan: manifest.NewID(), Sources: sources, CRS: settings.CRS}}
	err = fault.Retry(ctx, startTimeout, func() (err error) {
		head, err = table.Commit(ctx, p.store, nil, change)
		if errors.Is(err, table.ErrSuperseded) {
			head, err = table.Load(ctx, p.store)
		}
		return err
	})
	return head, err
}

// source looks up the index's topic, and makes sure that it is still the same one.
func (p *pipeline) source(ctx context.Context, settings manifest.Settings) (protocol.Topic, error) {
	lookUp := p.client.AwaitTopic
	if settings.TopicID == "" {
		lookUp = p.client.Topic // a new index names a mistyped topic at once
	}
	topic, err := lookUp(ctx, settings.Topic)
	switch {
	case errors.Is(err, kafka.ErrNoTopic) && settings.TopicID == "":
		return topic, fmt.Errorf("topic %s does not exist: check its name, or create it", settings.Topic)
	case errors.Is(err, kafka.ErrNoTopic):
		return topic, fmt.Errorf("topic %s, which the index follows, was deleted or is on another cluster", settings.Topic)
	case err == nil && settings.TopicID != "":
		return topic, topic.Check(&settings)
	}
	return topic, err
}

func (p *pipeline) resolve(ctx context.Context, settings manifest.Settings, at schemas.Position) (map[int32]schemas.Offset, error) {
	topic, err := p.source(ctx, settings)
	if err != nil {
		return nil, err
	}
	held, err := p.client.Offsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	return p.client.Resolve(ctx, topic, held, at)
}

// resolveStart resolves Options.From, and refuses a start that retention has
// passed. Of an existing index, only the indexed part can have been lost.
func (p *pipeline) resolveStart(ctx context.Context, topic protocol.Topic, held []schemas.Range, indexed []manifest.Progress) (map[int32]schemas.Offset, error) {
	from, err := p.client.Resolve(ctx, topic, held, p.From.Or(schemas.Earliest()))
	_, byTime := p.From.Time()
	for partition, start := range from {
		var floor schemas.Offset
		if int(partition) < len(indexed) {
			floor = indexed[partition].Start
		}
		// With the record before it gone, nothing shows that this is the first since that time.
		if oldest := held[partition].Start; start < oldest || byTime && start == oldest && oldest > floor {
			return nil, fmt.Errorf("partition %d of topic %s now starts at offset %d, so it may not hold everything from %v: "+
				"give a later start, or earliest", partition, topic.Name, oldest, p.From)
		}
	}
	return from, err
}
