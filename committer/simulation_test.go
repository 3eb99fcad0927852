package committer

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// TestSimulation drives several machines that all believe they lead, over a
// control topic that loses, delays and doubles messages. Every version must hold
// exactly its offset ranges, and once the faults end the index must catch up.
func TestSimulation(t *testing.T) {
	seeds := 500
	if testenv.Full() {
		seeds = 3000
	}
	var commits, replays, divided int
	for seed := range uint64(seeds) {
		s := newSimulation(seed)
		if err := s.run(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		head := s.log[len(s.log)-1]
		commits += len(s.log)
		if head.State.Replay.ID != "" {
			replays++
		}
		if len(head.Layout.Cells) > 1 {
			divided++
		}
	}
	if commits < seeds*10/3 || replays < seeds/6 || divided < seeds/6 {
		t.Errorf("the seeds made only %d commits, %d replays and %d divided layouts", commits, replays, divided)
	}
}

// A record gives one row, named by its place.
type row struct {
	partition int32
	offset    schemas.Offset
}

const rowWeight = 100

type simulation struct {
	random *rand.Rand
	now    time.Time
	faulty bool
	ids    int
	// queue has what is yet to happen, in no order.
	queue []pending
	err   error

	ends     []schemas.Offset
	log      []*table.Snapshot
	replay   *Replay
	leaders  []*machine
	attempts map[string]map[manifest.CellID][]row
	files    map[string][]row
}

type pending struct {
	at time.Time
	do func()
}

func newSimulation(seed uint64) *simulation {
	s := &simulation{
		random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(0, 0), faulty: true, ends: make([]schemas.Offset, 2),
		log:      []*table.Snapshot{{Settings: manifest.Settings{TopicID: "t", CellSize: 12 * rowWeight, Layout: "str"}}},
		attempts: map[string]map[manifest.CellID][]row{}, files: map[string][]row{},
	}
	s.leaders = []*machine{s.newMachine(), s.newMachine()}
	return s
}

func (s *simulation) id() string {
	s.ids++
	return strconv.Itoa(s.ids)
}

func (s *simulation) newMachine() *machine {
	return &machine{Interval: time.Second, Deadline: 2 * time.Second, PlanSize: 20 * rowWeight, newID: s.id, alarm: s.now}
}

func (s *simulation) chance(p float64) bool { return s.faulty && s.random.Float64() < p }

// deliver runs do never, once or twice, now or much later.
func (s *simulation) deliver(do func()) {
	for send := !s.chance(0.03); send; send = s.chance(0.15) {
		delay := time.Duration(s.random.IntN(20)) * time.Millisecond
		if s.chance(0.1) {
			delay *= 300
		}
		s.queue = append(s.queue, pending{s.now.Add(delay), do})
	}
}

func (s *simulation) run() error {
	for range 40 {
		s.disturb()
		s.advance(500 * time.Millisecond)
	}
	s.faulty, s.leaders = false, s.leaders[:1]
	s.advance(2 * time.Minute)
	head := s.log[len(s.log)-1]
	for p, end := range s.ends {
		if end > 0 && (p >= len(head.State.Sources) || head.State.Sources[p].End != end) {
			return errors.Join(s.err, fmt.Errorf("partition %d ends at %d, but the index at %+v", p, end, head.State.Sources))
		}
	}
	if s.replay != nil && head.State.Outcome(s.replay.ID) == nil {
		return errors.Join(s.err, errors.New("a replay was never done"))
	}
	return s.err
}

func (s *simulation) disturb() {
	s.ends[s.random.IntN(len(s.ends))] += schemas.Offset(s.random.IntN(5))
	switch {
	case s.chance(0.02):
		s.ends = append(s.ends, 0)
	case s.chance(0.1):
		s.leaders[s.random.IntN(len(s.leaders))] = s.newMachine()
	case s.chance(0.05):
		from := schemas.Offset(s.random.Int64N(int64(s.ends[0]) + 1))
		s.replay = &Replay{ID: s.id(), From: map[int32]schemas.Offset{0: from / 2}}
		if s.chance(0.5) {
			s.replay.To = map[int32]schemas.Offset{0: from}
		}
	}
}

func (s *simulation) advance(d time.Duration) {
	for end := s.now.Add(d); s.err == nil; {
		next, i := pending{at: end}, -1
		for j, p := range s.queue {
			if p.at.Before(next.at) {
				next, i = p, j
			}
		}
		for _, m := range s.leaders {
			if m.alarm.Before(next.at) {
				next, i = pending{m.alarm, func() { s.feed(m, woke{}) }}, -1
			}
		}
		if next.at.After(s.now) {
			s.now = next.at
		}
		if next.do == nil {
			return
		}
		if i >= 0 {
			s.queue = slices.Delete(s.queue, i, i+1)
		}
		next.do()
	}
}

func (s *simulation) feed(m *machine, e event) {
	for _, a := range m.handle(s.now, e) {
		switch a := a.(type) {
		case survey:
			s.feed(m, s.survey())
		case announce:
			s.announce(m, a.order)
		case commit:
			s.feed(m, s.commit(a))
		case stop:
			s.err = a.err
		}
	}
}

func (s *simulation) survey() event {
	if s.chance(0.05) {
		return faulted{errors.New("outage")}
	}
	e := surveyed{room: 1 << 40, orphans: s.chance(0.05), head: s.log[len(s.log)-1], source: protocol.Topic{ID: "t"}, shuffle: protocol.Topic{Partitions: 3}}
	for _, end := range s.ends {
		e.held = append(e.held, schemas.Range{End: end})
	}
	if s.replay != nil && e.head.State.Outcome(s.replay.ID) == nil {
		e.replay = s.replay
	}
	return e
}

func (s *simulation) announce(from *machine, order *protocol.Order) {
	for _, m := range s.leaders {
		if m != from {
			s.deliver(func() { s.feed(m, overruled{}) })
		}
	}
	for task := range order.Tasks() {
		s.deliver(func() {
			report := s.work(order, task)
			for _, m := range s.leaders {
				s.deliver(func() {
					if slices.Contains(s.leaders, m) {
						s.feed(m, reported{report})
					}
				})
			}
		})
	}
}

func (s *simulation) work(order *protocol.Order, task int) protocol.Report {
	report := protocol.Report{Plan: order.Plan.ID, Phase: order.Phase, Task: task}
	switch {
	case s.chance(0.02):
		report.Failed = &protocol.Failed{Error: "disk full"}
	case order.Phase == protocol.Sampling:
		report.Mapped, report.Sampled = &protocol.Mapped{}, &protocol.Sampled{Weight: rowWeight * order.Splits[task].Len()}
	case order.Phase == protocol.Mapping:
		report.Mapped = s.attempt(order, task)
	default:
		report.Sealed = s.reduce(order, order.Reductions[task])
	}
	return report
}

// attempt picks cells at random, so that no two attempts are interchangeable.
func (s *simulation) attempt(order *protocol.Order, task int) *protocol.Mapped {
	split := order.Splits[task]
	var stopped *schemas.Offset
	if order.Limits != nil && split.Len() > 1 && s.chance(0.1) {
		split.End -= schemas.Offset(1 + s.random.Int64N(split.Len()-1))
		stopped = &split.End
	}
	n := split.Len()
	m := &protocol.Mapped{
		Attempt: s.id(), Stopped: stopped, Census: typing.Census{Shapes: n}, Read: n, Mapped: n, Rows: n, Counters: map[string]int64{"seen": n},
		Shuffled: map[int32]protocol.Shuffled{}, Weights: map[manifest.CellID]int64{},
	}
	m.Census.Declared = map[schemas.CRS]int64{}
	rows := map[manifest.CellID][]row{}
	for offset := split.Start; offset < split.End; offset++ {
		cell := order.Cells[s.random.IntN(len(order.Cells))].ID
		p := cell.Partition(order.Plan.Shuffle.Partitions)
		rows[cell] = append(rows[cell], row{split.Partition, offset})
		m.Shuffled[p] = protocol.Shuffled{End: 1, Values: m.Shuffled[p].Values + 1}
		m.Weights[cell] += rowWeight
		// The CRS that most records declare changes as they come, so small indexes resettle.
		m.Census.Declared[[]schemas.CRS{"EPSG:2056", "EPSG:5070"}[(offset+1)/3%2]]++
	}
	s.attempts[m.Attempt] = rows
	return m
}

func (s *simulation) reduce(order *protocol.Order, work protocol.Reduction) *protocol.Sealed {
	sealed, cells := &protocol.Sealed{Parts: map[manifest.CellID][]manifest.Cell{}}, map[manifest.CellID][]row{}
	for _, attempt := range slices.Sorted(maps.Keys(order.Accepted)) {
		for _, cell := range slices.Sorted(maps.Keys(s.attempts[attempt])) {
			if cell.Partition(order.Plan.Shuffle.Partitions) != work.Partition {
				continue
			}
			rows := s.attempts[attempt][cell]
			if s.chance(0.01) {
				rows = rows[1:] // the broker lost a record
			}
			cells[cell] = append(cells[cell], rows...)
			sealed.Values += int64(len(rows))
		}
	}
	for _, rewrite := range work.Rewrites {
		s.rewrite(order, rewrite, cells, sealed)
	}
	for _, cell := range slices.Sorted(maps.Keys(cells)) {
		if rows := cells[cell]; len(rows) > 0 {
			segment := manifest.Segment{
				Path: fmt.Sprintf("v%d-cell1-%016s.parquet", order.Plan.Base+1, s.id()), Cell: cell,
				Rows: int64(len(rows)), Weight: int64(len(rows)) * rowWeight, Offsets: manifest.Ranges{},
			}
			for _, r := range rows {
				segment.Offsets[r.partition] = segment.Offsets[r.partition].Union(schemas.Range{Start: r.offset, End: r.offset + 1})
			}
			s.files[segment.Path], sealed.Segments = rows, append(sealed.Segments, segment)
		}
	}
	return sealed
}

func (s *simulation) rewrite(order *protocol.Order, rewrite protocol.Rewrite, cells map[manifest.CellID][]row, sealed *protocol.Sealed) {
	cell := rewrite.Cell.ID
	for _, stored := range rewrite.Segments {
		for _, r := range s.files[stored.Path] {
			if order.Plan.Replayed[r.partition].Holds(r.offset) {
				sealed.Dropped++
				sealed.Rederived++
			} else {
				cells[cell] = append(cells[cell], r)
			}
		}
	}
	if len(rewrite.Into) == 0 {
		return
	}
	for i, r := range cells[cell] {
		part := rewrite.Into[i%len(rewrite.Into)]
		cells[part] = append(cells[part], r)
	}
	delete(cells, cell)
	for _, part := range rewrite.Into {
		sealed.Parts[cell] = append(sealed.Parts[cell], manifest.Cell{ID: part})
	}
}

func (s *simulation) commit(c commit) event {
	if int(c.base.Version) != len(s.log)-1 || s.chance(0.05) {
		return faulted{table.ErrSuperseded}
	}
	next := &table.Snapshot{Version: c.base.Version + 1, Settings: c.change.Settings, State: c.change.State, Layout: c.change.Layout}
	for _, segment := range slices.Concat(c.base.Segments, c.change.Add) {
		if !slices.ContainsFunc(c.change.Remove, func(gone manifest.Segment) bool { return gone.Path == segment.Path }) {
			next.Segments = append(next.Segments, segment)
		}
	}
	s.log = append(s.log, next)
	if err := s.check(next); err != nil {
		s.err = fmt.Errorf("version %d: %w", next.Version, err)
	}
	if s.chance(0.05) {
		return faulted{errors.New("the reply was lost")}
	}
	return committed{next}
}

func (s *simulation) check(head *table.Snapshot) error {
	var want int64
	for _, p := range head.State.Sources {
		want += p.Len()
	}
	seen := map[row]bool{}
	for _, segment := range head.Segments {
		if !slices.ContainsFunc(head.Layout.Cells, func(c manifest.Cell) bool { return c.ID == segment.Cell }) {
			return fmt.Errorf("cell %d is not in the layout", segment.Cell)
		}
		for _, r := range s.files[segment.Path] {
			if seen[r] || !head.State.Sources[r.partition].Holds(r.offset) {
				return fmt.Errorf("row %v is doubled, or outside %+v", r, head.State.Sources)
			}
			seen[r] = true
		}
	}
	if int64(len(seen)) != want || head.State.Records != want || head.State.Counters["seen"] != want {
		return fmt.Errorf("%d offsets, but %d rows, %d records and a counter of %d", want, len(seen), head.State.Records, head.State.Counters["seen"])
	}
	return nil
}
