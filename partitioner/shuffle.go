package partitioner

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// packSize is how many bytes of one key's values make a shuffle record.
	packSize = 256 << 10
	// packOverhead is about what a pack costs in memory beside its values.
	packOverhead = 128
)

var packBuffers = sync.Pool{New: func() any { return new([packSize]byte) }}

// pack is the values of one key that are yet to be sent.
type pack struct {
	key       []byte
	partition int32
	values    []byte
	count     int64
}

// shuffler packs an attempt's output by key and writes it to the shuffle topic.
type shuffler struct {
	ctx        context.Context
	attempt    string
	writer     *kafka.Writer
	partitions int32

	cells map[manifest.CellID]*pack
	keys  map[string]*pack
	// near spares most rows the look-up in cells. It goes by an id's low byte.
	near [256]struct {
		cell manifest.CellID
		pack *pack
	}
	held, budget int
	// roomy says that the budget has a whole pack for every cell.
	roomy bool

	counts  map[int32]int64
	weights map[manifest.CellID]int64
}

func newShuffler(ctx context.Context, task *role.Task, budget int) *shuffler {
	attempt := manifest.NewID()
	return &shuffler{
		ctx: ctx, attempt: attempt, writer: task.Client.Writer(task.Plan.Shuffle.Name, attempt),
		partitions: task.Plan.Shuffle.Partitions, budget: budget,
		roomy: len(task.Cells) > 0 && (len(task.Cells)+3)*packSize < budget,
		cells: map[manifest.CellID]*pack{}, keys: map[string]*pack{},
		counts: map[int32]int64{}, weights: map[manifest.CellID]int64{},
	}
}

func (s *shuffler) row(cell manifest.CellID, _ schemas.Box, _ schemas.CRS, row []byte) error {
	near := &s.near[uint8(cell)]
	if near.pack == nil || near.cell != cell {
		if s.cells[cell] == nil {
			s.cells[cell] = s.open(cell.Key(), cell.Partition(s.partitions))
		}
		near.cell, near.pack = cell, s.cells[cell]
	}
	return s.add(near.pack, row)
}

func (s *shuffler) pair(key, value []byte) error {
	p := s.keys[string(key)]
	if p == nil {
		p = s.open(append([]byte{}, key...), protocol.KeyPartition(key, s.partitions))
		s.keys[string(key)] = p
	}
	return s.add(p, value)
}

func (s *shuffler) open(key []byte, partition int32) *pack {
	s.held += packOverhead + 2*len(key)
	return &pack{key: key, partition: partition}
}

func (s *shuffler) add(p *pack, value []byte) error {
	s.held -= cap(p.values)
	full := len(p.values)+binary.MaxVarintLen32+len(value) > packSize
	if full {
		if err := s.send(p); err != nil {
			return err
		}
	}
	// A key that has filled one pack is likely to fill another. Any other grows as it goes, if there are many.
	if full || p.values == nil && s.roomy {
		p.values = packBuffers.Get().(*[packSize]byte)[:0]
	}
	p.values = wire.AppendFrame(p.values, value)
	p.count++
	if s.held += cap(p.values); s.held > s.budget {
		return s.sendAll()
	}
	return nil
}

func (s *shuffler) send(p *pack) error {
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
	return s.writer.Write(s.ctx, p.partition, p.key, values, func() {
		if cap(values) == packSize {
			packBuffers.Put((*[packSize]byte)(values[:packSize]))
		}
	})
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
	clear(s.near[:])
	s.held = 0
	return nil
}

// finish waits until Kafka has everything, and says in mapped where it is.
func (s *shuffler) finish(mapped *protocol.Mapped) error {
	if err := s.sendAll(); err != nil {
		return err
	}
	written, err := s.writer.Flush(s.ctx)
	mapped.Attempt, mapped.Weights, mapped.Shuffled = s.attempt, s.weights, map[int32]protocol.Shuffled{}
	for partition, count := range s.counts {
		mapped.Shuffled[partition] = protocol.Shuffled{Range: written[partition], Values: count}
	}
	return err
}
