// Package reducer reads one range of a shuffle partition, keeps what the accepted
// attempts wrote, and has the job seal it in segments. Compaction, the division of
// cells and replay are the same work, with stored segments as more input.
//
// It knows nothing of the source topic or of the version log, and never deletes a file.
package reducer

import (
	"context"
	"runtime"

	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/engine/job/history"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
)

// Worker returns the role. Programs run it through package shapeloom.
func Worker(env *role.Env, j job.Job) role.Worker {
	// One task more than there are cores fills the waits for Kafka and the store. But
	// fewer run at once sooner than one of them cannot hold a whole cell.
	cell := history.SegmentLimit(env.Settings.CellSize)
	if env.Settings.Built {
		cell = env.Settings.CellSize * 9 / 8 // as planned, with nothing to merge
	}
	slots := min(int64(runtime.GOMAXPROCS(0))+1, max(1, env.Memory/cell))
	return role.Worker{
		Role: "reducer", Group: env.Names().Reducers, Topic: env.Names().Shuffle,
		Handles:     func(p protocol.Phase) bool { return p == protocol.Reducing },
		Concurrency: int(slots),
		Do: func(ctx context.Context, task *role.Task) (protocol.Report, error) {
			sealed, err := reduction(ctx, task, j.Sealer(ctx, job.Reduction{
				Order: task.Order, Rewrites: task.Reductions[task.Index].Rewrites,
				Store: env.Store, Memory: env.Memory / slots, Progress: task.Progress,
			}))
			return protocol.Report{Sealed: sealed}, err
		},
	}
}

func reduction(ctx context.Context, task *role.Task, s job.Sealer) (*protocol.Sealed, error) {
	work := task.Reductions[task.Index]
	accepted := func(attempt string) bool {
		_, ok := task.Accepted[attempt]
		return ok
	}
	var count int64
	for block, err := range task.Shuffle.Receive(ctx, task.Plan.Shuffle, work.Partition, work.Range, accepted) {
		if err != nil {
			return nil, err
		}
		task.Progress()
		batch := wire.Batch{Fields: task.Accepted[block.Attempt], Rows: block.Values}
		values := wire.CountFrames(batch.Rows)
		count += values
		if err := s.Add(block.Key, batch, values); err != nil {
			return nil, err
		}
	}
	sealed, err := s.Seal()
	if err != nil {
		return nil, err
	}
	sealed.Values = count
	return sealed, nil
}
