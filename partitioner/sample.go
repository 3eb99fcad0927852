package partitioner

import (
	"context"
	"io"
	"iter"
	"math/rand/v2"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	probeBytes = 32 << 10
	// Neighbouring records may be neighbours in space, so balance takes many probes a cell.
	probesPerCell  = 48
	minProbes      = 8
	samplesPerCell = 1000
	minSamples     = 4096
)

// sampler runs the Mapper over probes spread evenly across a split, and keeps a
// seeded, weighted sample of the shapes.
type sampler struct {
	task   *role.Task
	random *rand.Rand
	// scale is how many offsets each one of the current probe stands for.
	scale float64
	// step is the weight below which a shape is kept only by chance.
	step    float64
	weight  float64
	samples cells.Samples
}

func sample(ctx context.Context, task *role.Task, options Options) (protocol.Report, error) {
	split := task.Splits[task.Index]
	s := &sampler{
		task: task, step: 1,
		random: rand.New(rand.NewPCG(uint64(split.Partition), uint64(split.Start))),
	}
	mapped, err := runMapper(ctx, task, options, s.probes(ctx, split), s)
	return protocol.Report{Mapped: mapped, Sampled: &protocol.Sampled{Samples: s.samples, Weight: int64(s.weight)}}, err
}

// probes cuts the split into equal strata and yields one fetch from each.
func (s *sampler) probes(ctx context.Context, split schemas.Split) iter.Seq2[transport.Batch, error] {
	return func(yield func(transport.Batch, error) bool) {
		reader := s.task.Source.Reader(s.task.Plan.Source, split.Partition)
		if keepsPlace, ok := reader.(io.Closer); ok {
			defer keepsPlace.Close()
		}
		pilot, err := reader.Fetch(ctx, split.Range, probeBytes)
		s.scale = 1
		if err != nil || pilot.End == split.End {
			yield(pilot, err)
			return
		}
		pilot = head(pilot)
		width := max(pilot.Len(), split.Len()/s.probeCount(pilot, split))
		for start := split.Start; start < split.End; start += schemas.Offset(width) {
			stratum := schemas.Range{Start: start, End: start + schemas.Offset(width)}.Clip(split.Range)
			skip := s.random.Int64N(max(stratum.Len()-pilot.Len(), 0) + 1)
			probe, err := reader.Fetch(ctx, schemas.Range{Start: start + schemas.Offset(skip), End: stratum.End}, probeBytes)
			probe = head(probe)
			s.scale = float64(stratum.Len()) / float64(probe.Len())
			if !yield(probe, err) || err != nil {
				return
			}
		}
	}
}

// head cuts a probe short. A fetch brings a whole batch, which may be many times what it asked for.
func head(probe transport.Batch) transport.Batch {
	bytes := 0
	for i, record := range probe.Records {
		if bytes > 2*probeBytes {
			probe.Records, probe.End = probe.Records[:i], record.Offset
			break
		}
		bytes += len(record.Value)
	}
	return probe
}

func (s *sampler) probeCount(pilot transport.Batch, split schemas.Split) int64 {
	var bytes int64
	for _, record := range pilot.Records {
		bytes += int64(len(record.Value))
	}
	bytes *= split.Len() / pilot.Len()
	if s.task.Limits != nil {
		bytes = min(bytes, s.task.Limits[s.task.Index])
	}
	return max(minProbes, probesPerCell*bytes/s.task.Plan.Settings.CellSize)
}

func (s *sampler) Row(_ manifest.CellID, box schemas.Box, geometry, rest []byte) error {
	if box.IsEmpty() {
		return nil
	}
	x, y := box.Center()
	weight := s.scale * float64(wire.RowSize(geometry, rest)+1)
	s.weight += weight
	s.keep(cells.Sample{X: x, Y: y, Weight: weight})
	if len(s.samples) > minSamples && 2*s.step*samplesPerCell <= float64(s.task.Plan.Settings.CellSize) {
		all := s.samples
		s.samples, s.step = all[:0], 2*s.step
		for _, sample := range all {
			s.keep(sample)
		}
	}
	return nil
}

// keep takes a sample with a chance that leaves its expected weight as it was.
func (s *sampler) keep(sample cells.Sample) {
	if s.random.Float64()*s.step < sample.Weight {
		sample.Weight = max(sample.Weight, s.step)
		s.samples = append(s.samples, sample)
	}
}

func (s *sampler) Pair(key, value []byte) error {
	s.weight += s.scale * float64(len(key)+len(value))
	return nil
}

func (*sampler) full() bool { return false }
