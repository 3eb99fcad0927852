// Package reducer reads one range of a shuffle partition, keeps what the accepted
// attempts wrote, and has the job seal it in segments. Compaction, the division of
// cells and replay are the same work, with stored segments as more input.
//
// It knows nothing of the source topic or of the version log, and never deletes a file.
package reducer

import (
	"bytes"
	"context"
	"runtime"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/engine/job/history"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
)

// Run serves as a reducer until ctx ends. Programs call it through package shapeloom.
func Run(ctx context.Context, env *role.Env, j job.Job) error {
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
	}.Run(ctx, env)
}

func reduction(ctx context.Context, task *role.Task, s job.Sealer) (*protocol.Sealed, error) {
	work := task.Reductions[task.Index]
	joiners := make(map[string]*kafka.Joiner, len(task.Accepted))
	for attempt := range task.Accepted {
		joiners[attempt] = &kafka.Joiner{}
	}
	var count int64
	for fetched, err := range task.Client.Reader(task.Plan.Shuffle, work.Partition).Read(ctx, work.Range) {
		if err != nil {
			return nil, err
		}
		task.Progress()
		// Values pin the whole fetch that they came in, which only matters if it has other keys.
		mixed := slices.ContainsFunc(fetched.Records, func(r *kgo.Record) bool { return !bytes.Equal(r.Key, fetched.Records[0].Key) })
		for _, record := range fetched.Records {
			stamp, _ := kafka.StampOf(record)
			joiner, accepted := joiners[stamp.Writer]
			if !accepted {
				continue
			}
			values, whole := joiner.Join(stamp, record.Value)
			if !whole {
				continue
			}
			if mixed {
				values = bytes.Clone(values)
			}
			for range wire.Frames(values) {
				count++
			}
			if err := s.Add(record.Key, values, task.Accepted[stamp.Writer]); err != nil {
				return nil, err
			}
		}
	}
	sealed, err := s.Seal()
	if err != nil {
		return nil, err
	}
	sealed.Values = count
	return sealed, nil
}
