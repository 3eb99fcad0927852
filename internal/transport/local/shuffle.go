package local

import (
	"bytes"
	"context"
	"iter"
	"sync"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// Shuffle hands an attempt's own buffers to the reducers, as far as the budget goes.
// A block can be received only once, which is all that one plan in one process needs.
type Shuffle struct {
	scratch *Scratch

	mu         sync.Mutex
	partitions map[int32][]*block
}

type block struct {
	attempt string
	key     []byte
	values  extent
}

// NewShuffle returns an empty Shuffle.
func NewShuffle(scratch *Scratch) *Shuffle {
	return &Shuffle{scratch: scratch, partitions: map[int32][]*block{}}
}

// Clear gives back the memory of blocks that no reducer will ask for. No task may be running.
func (s *Shuffle) Clear() {
	for _, blocks := range s.partitions {
		for _, b := range blocks {
			s.scratch.held.Add(-int64(cap(b.values.data)))
		}
	}
	clear(s.partitions)
}

type sender struct {
	*Shuffle
	attempt string
	written manifest.Ranges
}

// Sender implements transport.Shuffle.
func (s *Shuffle) Sender(_ protocol.Topic, attempt string) transport.Sender {
	return &sender{s, attempt, manifest.Ranges{}}
}

func (s *sender) Send(ctx context.Context, partition int32, key, values []byte) (err error) {
	if len(values) < cap(values)/4*3 && cap(values) == wire.BufferSize {
		defer wire.Release(values)
		values = bytes.Clone(values)
	}
	b := &block{attempt: s.attempt, key: key, values: extent{data: values}}
	if !s.scratch.reserve(cap(values)) {
		b.values, err = s.scratch.spill(values)
		wire.Release(values)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := schemas.Offset(len(s.partitions[partition]))
	s.partitions[partition] = append(s.partitions[partition], b)
	s.written[partition] = s.written[partition].Union(schemas.Range{Start: at, End: at + 1})
	return ctx.Err()
}

func (s *sender) Flush(context.Context) (manifest.Ranges, error) { return s.written, nil }

// Receive implements transport.Shuffle.
func (s *Shuffle) Receive(
	ctx context.Context, _ protocol.Topic, partition int32, span schemas.Range, accepted func(string) bool,
) iter.Seq2[transport.Block, error] {
	return func(yield func(transport.Block, error) bool) {
		open := files{}
		defer open.close()
		s.mu.Lock()
		blocks := s.partitions[partition][span.Start:span.End]
		s.mu.Unlock()
		for _, b := range blocks {
			if !accepted(b.attempt) {
				continue
			}
			values, err := b.values.data, ctx.Err()
			b.values.data = nil
			s.scratch.held.Add(-int64(cap(values)))
			if b.values.Path != "" && err == nil {
				values = wire.NewBuffer(b.values.Size)[:b.values.Size]
				err = open.read(values, b.values)
			}
			if !yield(transport.Block{Attempt: b.attempt, Key: b.key, Values: values}, err) || err != nil {
				return
			}
		}
	}
}
