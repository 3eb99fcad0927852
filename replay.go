package shapeloom

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shapeloom/shapeloom/committer"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// Replay indexes the records from Options.From up to Options.To. A new index gets
// exactly that range. In an existing one, the range's rows and rejects are derived
// again and swapped in with one commit, while readers and a deployment carry on.
func Replay(ctx context.Context, options Options) (Result, error) {
	if options.From.IsZero() {
		return Result{}, badOptions("a replay needs --from")
	}
	p, err := deploy(ctx, options, "Replay")
	if err != nil {
		return Result{}, err
	}
	defer p.client.Close()
	head, err := p.load(ctx)
	if err != nil {
		return Result{}, err
	}
	if head == nil {
		return p.replayNew(ctx)
	}
	return p.replayAgain(ctx, head)
}

func (p *pipeline) replayNew(ctx context.Context) (Result, error) {
	if p.Topic == "" {
		return Result{}, badOptions("there is no index at %s, and a new one needs --topic", p.Index)
	}
	p.To = p.To.Or(schemas.Latest())
	request, err := p.request(ctx, manifest.Settings{Topic: p.Topic}, nil)
	if err != nil {
		return Result{}, err
	}
	head, err := p.start(ctx, request.To)
	if err != nil {
		return Result{}, err
	}
	end, err := p.play(ctx, head, request.To, reaches(request.To))
	return resultOf(head, end), err
}

func (p *pipeline) replayAgain(ctx context.Context, head *table.Snapshot) (Result, error) {
	wanted, err := p.overlay(head.Settings)
	if err != nil {
		return Result{}, err
	}
	corrected := head.Settings
	corrected.Format, corrected.Registry, corrected.CRS, corrected.Config = wanted.Format, wanted.Registry, wanted.CRS, wanted.Config
	if err := errors.Join(disagreement(corrected, wanted), p.checkCells(head.Layout), p.partitioner().Check(wanted)); err != nil {
		return Result{}, err
	}
	switch until := head.Settings.Until; {
	case !reaches(until)(head):
		p.To = p.To.Or(schemas.AtOffsets(until))
	case until == nil && head.State.Records == 0:
		p.To = p.To.Or(schemas.Latest())
	}
	wanted.Mapper = p.partitioner().MapperName()
	request, err := p.request(ctx, wanted, head.State.Sources)
	if err == nil && !p.AllowCompacted {
		err = p.refuseCompacted(ctx, wanted.Topic)
	}
	if err == nil {
		err = p.probe(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = request.Withdraw(ctx, p.store) // or the next committer does it
	}()
	if err := request.Submit(ctx, p.store); err != nil {
		return Result{}, err
	}

	// This process joins the deployment, if there is one, and reads nothing new if it leads.
	end, err := p.play(ctx, head, map[int32]schemas.Offset{}, func(s *table.Snapshot) bool { return s.State.Outcome(request.ID) != nil })
	result := resultOf(head, end)
	if err != nil {
		return result, err
	}
	outcome := end.State.Outcome(request.ID)
	if result.NewRows, result.NewRejects = outcome.Rows, outcome.Rejects; outcome.Refusal != "" {
		return result, fmt.Errorf("nothing was replayed: %s", outcome.Refusal)
	}
	return result, nil
}

// request resolves the range.
func (p *pipeline) request(ctx context.Context, settings manifest.Settings, indexed []manifest.Progress) (*committer.Replay, error) {
	topic, err := p.source(ctx, settings)
	if err != nil {
		return nil, err
	}
	held, err := p.client.Offsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	r := &committer.Replay{ID: manifest.NewID(), Settings: settings}
	if r.From, err = p.resolveStart(ctx, topic, held, indexed); err != nil || p.To.IsZero() {
		return r, err
	}
	if r.To, err = p.client.Resolve(ctx, topic, held, p.To); err != nil {
		return nil, err
	}
	for partition, start := range r.From {
		if end, named := r.To[partition]; !named {
			return nil, fmt.Errorf("--to leaves out partition %d, which --from includes", partition)
		} else if end < start {
			return nil, fmt.Errorf("in partition %d, --to (offset %d) lies before --from (offset %d)", partition, end, start)
		}
	}
	return r, nil
}

func (p *pipeline) refuseCompacted(ctx context.Context, topic string) error {
	compacted, err := p.client.Compacted(ctx, topic)
	if compacted {
		return fmt.Errorf("topic %s is compacted, so the index may hold the only copy of some rows: "+
			"pass --allow-compacted to replace them with what the topic still has", topic)
	}
	return err
}
