// Package pairs is the job that is not spatial: Hadoop's grouping of values by key,
// and a function that reduces each group. Its results are stored as rows without a
// geometry, so the committer and the log need not know of it.
package pairs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Job reduces the values of each key to one.
type Job struct {
	Reduce func(key []byte, values iter.Seq[[]byte]) ([]byte, error)
}

// A pair's key is its row's _key.
var valueColumn = schemas.Column{Name: "value", Field: "value", Type: schemas.Bytes}

type collector struct{ job.Attempt }

func (Job) Collector(attempt job.Attempt) job.Collector { return collector{attempt} }

func (c collector) Pair(key, value []byte) (bool, error) { return true, c.Shuffle.Pair(key, value) }

func (collector) Shape(*schemas.Shape) (refusal, err error) {
	return nil, fault.Permanent(errors.New("a job with a Reducer takes pairs, not shapes"))
}

// Reject fails, since the result has no place for one.
func (c collector) Reject(r schemas.Reject) error {
	return fault.Permanentf("%s: %s", c.Place(), r.Reason)
}

func (collector) Census() typing.Census { return typing.Census{} }

// sealer collects values by key and writes one segment of reduced pairs.
type sealer struct {
	Job
	job.Reduction
	ctx    context.Context
	values map[string][]byte
	count  int64
}

func (j Job) Sealer(ctx context.Context, r job.Reduction) job.Sealer {
	return &sealer{Job: j, Reduction: r, ctx: ctx, values: map[string][]byte{}}
}

func (s *sealer) Add(key []byte, values wire.Batch, count int64) error {
	s.values[string(key)] = append(s.values[string(key)], values.Rows...)
	s.count += count
	wire.Release(values.Rows)
	return nil
}

func (s *sealer) Seal() (*protocol.Sealed, error) {
	sealed := protocol.Sealed{Dropped: s.count - int64(len(s.values))}
	var encoder wire.RowEncoder
	var row []byte
	batch := wire.Batch{Fields: []string{valueColumn.Field}}
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		value, err := s.reduceKey(key)
		if err != nil {
			return nil, fault.Permanentf("Reducer: key %.200q: %w", key, err)
		}
		shape := schemas.Shape{Attributes: []schemas.Attribute{{Name: valueColumn.Field, Value: schemas.BytesValue(value)}}}
		row = encoder.Append(row[:0], &shape, &schemas.Origin{Key: []byte(key)})
		batch.Rows = wire.AppendFrame(batch.Rows, row)
		s.Progress()
	}
	path := manifest.NewSegmentPath(s.Plan.Base+1, manifest.NullCell, s.Plan.ID)
	written, err := segment.Write(s.ctx, s.Store, path, manifest.NullCell, typing.Columns{valueColumn}, schemas.LonLat, []wire.Batch{batch})
	sealed.Segments = []manifest.Segment{written}
	return &sealed, err
}

func (s *sealer) reduceKey(key string) (value []byte, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
	}()
	return s.Reduce([]byte(key), wire.Frames(s.values[key]))
}

// Append appends the pairs of a segment to dst.
func Append(ctx context.Context, dst []schemas.Pair, st store.Store, s manifest.Segment) ([]schemas.Pair, error) {
	reader, err := segment.Open(ctx, st, s)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	err = reader.Scan(ctx, func(r *schemas.Row) error {
		dst = append(dst, schemas.Pair{Key: slices.Clone(r.Key), Value: slices.Clone(r.Attribute(valueColumn.Field).Data())})
		return nil
	})
	return dst, err
}
