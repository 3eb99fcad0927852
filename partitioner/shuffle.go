package partitioner

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// bufferOverhead is about what a buffer costs in memory beside its values.
const bufferOverhead = 128

// buffer is the values of one key that are yet to be sent.
type buffer struct {
	key       []byte
	partition int32
	values    []byte
	count     int64
}

// shuffler groups an attempt's output by key and sends it to the shuffle.
type shuffler struct {
	ctx        context.Context
	attempt    string
	sender     transport.Sender
	partitions int32

	cells map[manifest.CellID]*buffer
	keys  map[string]*buffer
	// recent spares most rows the look-up in cells. It goes by an id's low byte.
	recent [256]struct {
		cell   manifest.CellID
		buffer *buffer
	}
	held, budget int
	// preallocate says that the budget has a whole buffer for every cell.
	preallocate bool

	// weight is all that was added, and limit is where the attempt stops short.
	weight, limit int64
	counts        map[int32]int64
	weights       map[manifest.CellID]int64
}

func newShuffler(ctx context.Context, task *role.Task, budget int) *shuffler {
	attempt := manifest.NewID()
	limit := int64(math.MaxInt64)
	if task.Limits != nil {
		limit = task.Limits[task.Index]
	}
	return &shuffler{
		ctx: ctx, attempt: attempt, sender: task.Shuffle.Sender(task.Plan.Shuffle, attempt),
		partitions: task.Plan.Shuffle.Partitions, budget: budget, limit: limit,
		preallocate: len(task.Cells) > 0 && (len(task.Cells)+3)*wire.BufferSize < budget,
		cells:       map[manifest.CellID]*buffer{}, keys: map[string]*buffer{},
		counts: map[int32]int64{}, weights: map[manifest.CellID]int64{},
	}
}

func (s *shuffler) Row(cell manifest.CellID, _ schemas.Box, geometry, rest []byte) error {
	recent := &s.recent[uint8(cell)]
	if recent.buffer == nil || recent.cell != cell {
		if s.cells[cell] == nil {
			s.cells[cell] = s.open(cell.Key(), cell.Partition(s.partitions))
		}
		recent.cell, recent.buffer = cell, s.cells[cell]
	}
	p := recent.buffer
	if err := s.makeRoom(p, wire.RowSize(geometry, rest)); err != nil {
		return err
	}
	return s.keep(p, wire.AppendRow(p.values, geometry, rest))
}

func (s *shuffler) Pair(key, value []byte) error {
	p := s.keys[string(key)]
	if p == nil {
		p = s.open(append([]byte{}, key...), protocol.KeyPartition(key, s.partitions))
		s.keys[string(key)] = p
	}
	if err := s.makeRoom(p, len(value)); err != nil {
		return err
	}
	return s.keep(p, wire.AppendFrame(p.values, value))
}

func (s *shuffler) open(key []byte, partition int32) *buffer {
	s.held += bufferOverhead + 2*len(key)
	return &buffer{key: key, partition: partition}
}

// makeRoom readies p for a value of that size.
func (s *shuffler) makeRoom(p *buffer, size int) error {
	s.held -= cap(p.values)
	s.weight += int64(size) + 1
	full := len(p.values)+binary.MaxVarintLen32+size > wire.BufferSize
	if full {
		if err := s.send(p); err != nil {
			return err
		}
	}
	// A key that has filled one buffer is likely to fill another. Any other grows as it goes, if there are many.
	if full || p.values == nil && s.preallocate {
		p.values = wire.NewBuffer(max(wire.BufferSize, binary.MaxVarintLen32+size))
	}
	return nil
}

// keep takes p's values with one more, and keeps to the budget.
func (s *shuffler) keep(p *buffer, values []byte) error {
	p.values = values
	p.count++
	s.held += cap(values)
	if s.held > s.budget {
		return s.sendAll()
	}
	return nil
}

func (s *shuffler) full() bool { return s.weight >= s.limit }

func (s *shuffler) send(p *buffer) error {
	values := p.values
	if len(values) == 0 {
		return nil
	}
	s.counts[p.partition] += p.count
	if len(s.cells) > 0 {
		cell, _ := manifest.ParseCellKey(p.key) // we wrote it
		s.weights[cell] += int64(len(values))
	}
	p.values, p.count = nil, 0
	return s.sender.Send(s.ctx, p.partition, p.key, values)
}

func (s *shuffler) sendAll() error {
	for _, p := range s.cells {
		if err := s.send(p); err != nil {
			return err
		}
	}
	for _, p := range s.keys {
		if err := s.send(p); err != nil {
			return err
		}
	}
	clear(s.cells)
	clear(s.keys)
	clear(s.recent[:])
	s.held = 0
	return nil
}

// finish waits until the shuffle has everything, and says in mapped where it is.
func (s *shuffler) finish(mapped *protocol.Mapped) error {
	if err := s.sendAll(); err != nil {
		return err
	}
	written, err := s.sender.Flush(s.ctx)
	mapped.Attempt, mapped.Weights, mapped.Shuffled = s.attempt, s.weights, map[int32]protocol.Shuffled{}
	for partition, count := range s.counts {
		mapped.Shuffled[partition] = protocol.Shuffled{Range: written[partition], Values: count}
	}
	return err
}
