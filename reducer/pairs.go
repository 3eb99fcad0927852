package reducer

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/engine/pairs"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Func reduces all the values of one key, which come in no set order, to one
// value. It may be called again for the same key after a fault.
type Func func(key []byte, values iter.Seq[[]byte]) ([]byte, error)

// Sum adds up values that are decimal integers.
func Sum(_ []byte, values iter.Seq[[]byte]) ([]byte, error) {
	var sum int64
	for value := range values {
		n, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return nil, err
		}
		sum += n
	}
	return strconv.AppendInt(nil, sum, 10), nil
}

// Group sorts the values and joins them with tabs.
func Group(_ []byte, values iter.Seq[[]byte]) ([]byte, error) {
	return bytes.Join(slices.SortedFunc(values, bytes.Compare), []byte{'\t'}), nil
}

// grouper collects values by key and writes one segment of reduced pairs.
type grouper struct {
	ctx    context.Context
	store  store.Store
	task   *role.Task
	reduce Func
	values map[string][]byte
}

func newGrouper(ctx context.Context, st store.Store, task *role.Task, reduce Func) *grouper {
	return &grouper{ctx, st, task, reduce, map[string][]byte{}}
}

func (g *grouper) add(key, values []byte, _ []string) error {
	g.values[string(key)] = append(g.values[string(key)], values...)
	return nil
}

func (g *grouper) seal() (*protocol.Sealed, error) {
	reduced := make([]schemas.Pair, 0, len(g.values))
	for _, key := range slices.Sorted(maps.Keys(g.values)) {
		value, err := g.reduceKey(key)
		if err != nil {
			return nil, fault.Permanentf("Reducer: key %.200q: %w", key, err)
		}
		reduced = append(reduced, schemas.Pair{Key: []byte(key), Value: value})
		g.task.Progress()
	}
	cell := manifest.CellID(g.task.Reductions[g.task.Index].Partition)
	written, err := pairs.Write(g.ctx, g.store, manifest.NewSegmentPath(g.task.Plan.Base+1, cell, g.task.Plan.ID), cell, reduced)
	return &protocol.Sealed{Segments: []manifest.Segment{written}}, err
}

func (g *grouper) reduceKey(key string) (value []byte, err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
	}()
	return g.reduce([]byte(key), wire.Frames(g.values[key]))
}
