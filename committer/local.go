package committer

import (
	"context"
	"errors"
	"time"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// localTerm is a term with no Kafka: the same machine, whose orders are calls.
type localTerm struct {
	*committer
	machine machine
	workers role.Local
}

// RunLocal commits until the goal is met, with workers in this process.
func RunLocal(ctx context.Context, env *role.Env, head *table.Snapshot, workers role.Local, options Options) (*table.Snapshot, error) {
	t := &localTerm{newCommitter(env, head, options), machine{Policy: options.Policy, newID: manifest.NewID}, workers}
	err := t.adopt(head)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Until(t.machine.alarm)):
			err = t.do(ctx, t.handle(woke{}))
		}
	}
	if errors.Is(err, errGoal) {
		return t.head, nil
	}
	return nil, err
}

func (t *localTerm) handle(e event) []action {
	defer t.showProgress(&t.machine)
	return t.machine.handle(time.Now(), e)
}

// do takes actions, and those that follow from them, until the machine waits for its alarm.
func (t *localTerm) do(ctx context.Context, actions []action) error {
	began := time.Now()
	for ; len(actions) > 0; actions = actions[1:] {
		switch a := actions[0].(type) {
		case survey:
			actions = append(actions, t.handle(t.survey())...)
		case announce:
			actions = append(actions, t.work(ctx, a.order)...)
		case commit:
			answer, err := t.commit(ctx, a, began)
			if err != nil {
				return err // the goal, or a disk that has failed us
			}
			actions = append(actions, t.handle(answer)...)
		case warn:
			t.planFailed(a)
		case stop:
			return a.err
		}
	}
	return ctx.Err()
}

func (t *localTerm) survey() surveyed {
	end, _ := t.workers.Source.Size()
	return surveyed{
		head: t.head, held: []schemas.Range{{End: end}}, room: store.Room(t.Store),
		source:  protocol.Topic{Name: t.Settings.Topic, ID: t.Settings.TopicID, Partitions: 1},
		shuffle: protocol.Topic{Partitions: t.ShufflePartitions},
	}
}

// work runs an order until the machine has something else to do.
func (t *localTerm) work(ctx context.Context, order *protocol.Order) []action {
	t.enter(order.Phase)
	for report := range t.workers.Do(ctx, order) {
		if actions := t.handle(reported{report}); len(actions) > 0 {
			return actions
		}
	}
	return nil
}
