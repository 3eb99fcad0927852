package shapeloom

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shapeloom/shapeloom/committer"
	"github.com/shapeloom/shapeloom/internal/fault"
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
	p.To, p.oneOff = p.To.Or(schemas.Latest()), !p.AllowRejects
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
	if p.PlanSize != 0 {
		return Result{}, badOptions("--plan-size does not apply: a replay into an existing index is one commit")
	}
	if err := errors.Join(checkCorrection(head.Settings, wanted), p.checkCells(head.Layout), p.partitioner().Check(wanted)); err != nil {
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
	result.NewRows, result.NewRejects = outcome.Rows, outcome.Rejects
	if outcome.Refusal != "" {
		return result, fmt.Errorf("nothing was replayed: %s", outcome.Refusal)
	}
	return result, nil
}

// checkCorrection refuses changes to the settings that no replay can make.
func checkCorrection(stored, wanted manifest.Settings) error {
	stored.Correct(wanted)
	return disagreement(stored, wanted)
}

// correct asks for an index that has only rejects to be replayed under other settings.
func (p *pipeline) correct(ctx context.Context, head *table.Snapshot, wanted manifest.Settings) error {
	if err := checkCorrection(head.Settings, wanted); err != nil {
		return fault.Permanent(err)
	}
	topic, err := p.source(ctx, wanted)
	if err != nil {
		return err
	}
	held, err := p.client.Offsets(ctx, topic)
	if err != nil {
		return err
	}
	wanted.Mapper = p.partitioner().MapperName()
	request := committer.Replay{ID: manifest.NewID(), From: map[int32]schemas.Offset{}, Settings: wanted, AllowRejects: true}
	for i, progress := range head.State.Sources[:min(len(head.State.Sources), len(held))] {
		request.From[int32(i)] = max(progress.Start, held[i].Start)
	}
	p.correction = request.ID
	return request.Submit(ctx, p.store)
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
	r := &committer.Replay{ID: manifest.NewID(), Settings: settings, AllowCompacted: p.AllowCompacted, AllowRejects: p.AllowRejects}
	r.From, err = p.resolveStart(ctx, topic, held, indexed)
	if err != nil || p.To.IsZero() {
		return r, err
	}
	r.To, err = p.client.Resolve(ctx, topic, held, p.To)
	if err != nil {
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
