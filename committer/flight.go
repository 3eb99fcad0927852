package committer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// flight is the plan in flight, and the version that it is building.
type flight struct {
	base   *table.Snapshot
	plan   protocol.Plan
	splits []schemas.Split
	replay *Replay
	// limit caps the plan's weight, and backlog says that it did.
	limit   int64
	backlog bool

	// The next version so far. stored and dropped share out the base's segments.
	state           manifest.State
	layout          manifest.Layout
	stored, dropped []manifest.Segment

	// The current phase, the report that ended each task, and how many have none.
	order   *protocol.Order
	reports []*protocol.Report
	open    int

	// emitted counts the values that the accepted attempts wrote to each shuffle partition.
	emitted map[int32]int64
	// change is set once every partition is sealed.
	change *table.Change
}

// unreadable is the error of a plan whose every record was rejected.
type unreadable struct{ first string }

func (u unreadable) Error() string {
	return "no record could be read, so check --format and --crs; the first: " + u.first
}

func (f *flight) addSplit(s schemas.Split) {
	if s.Len() > 0 {
		f.splits = append(f.splits, s)
	}
}

func holdsRows(s manifest.Segment) bool { return s.Cell != manifest.RejectCell }

// fresh reports whether no stored shape ties the plan to a layout or a CRS.
func (f *flight) fresh() bool {
	return !slices.ContainsFunc(f.stored, func(s manifest.Segment) bool { return s.Cell >= 0 })
}

// launch starts the first phase.
func (f *flight) launch(id string, limit int64) {
	f.plan.ID, f.state.Plan = id, id
	if f.replay == nil && !f.plan.Settings.Built {
		f.limit = limit
	}
	if f.fresh() && !f.plan.Settings.Pairs {
		f.plan.CRS = f.plan.Settings.CRS
		f.beginSampling()
		return
	}
	// The records to come are taken to weigh what those before did.
	var weight, offsets float64
	for _, s := range slices.Concat(f.stored, f.dropped) {
		weight += float64(s.Weight)
	}
	for _, p := range f.base.State.Sources {
		offsets += float64(p.Len())
	}
	weights := make([]float64, len(f.splits))
	for i, split := range f.splits {
		weights[i] = float64(split.Len()) * weight / max(offsets, 1)
	}
	f.plan.CRS = f.state.CRS
	f.trim(weights)
	f.beginMapping()
}

func (f *flight) trim(weights []float64) (share float64) {
	f.splits, share = shape(f.splits, weights, f.limit)
	f.backlog = share < 1
	return share
}

func (f *flight) beginMapping() {
	f.begin(protocol.Order{Phase: protocol.Mapping, Splits: f.splits, Cells: f.layout.Cells})
}

func (f *flight) begin(order protocol.Order) {
	order.Plan = f.plan
	f.order, f.open = &order, len(order.Tasks())
	f.reports = make([]*protocol.Report, f.open)
}

// awaits reports whether r is about a task that is still open. The first attempt
// to report is the accepted one.
func (f *flight) awaits(r *protocol.Report) bool {
	return r.Plan == f.plan.ID && r.Phase == f.order.Phase && r.Task < len(f.reports) && f.reports[r.Task] == nil
}

// advance ends a phase whose every task is reported, and begins the next.
func (f *flight) advance() error {
	switch f.order.Phase {
	case protocol.Sampling:
		return f.afterSampling()
	case protocol.Mapping:
		return f.afterMapping()
	default:
		return f.afterReducing()
	}
}

// checkReadable fails if the phase's records gave rejects and nothing else.
func (f *flight) checkReadable() error {
	var first string
	for _, r := range f.reports {
		if r.Mapped.Rows+r.Mapped.Mapped+r.Mapped.Shapes > 0 {
			return nil
		}
		first = cmp.Or(first, r.Mapped.FirstReject)
	}
	if first == "" {
		return nil
	}
	return unreadable{first}
}

func (f *flight) afterMapping() error {
	if err := f.account(); err != nil {
		return err
	}
	order := protocol.Order{Phase: protocol.Reducing, Accepted: map[string][]string{}}
	var fields [][]typing.Field
	spans, incoming := manifest.Ranges{}, map[manifest.CellID]int64{}
	f.emitted = map[int32]int64{}
	for _, r := range f.reports {
		m := r.Mapped
		order.Accepted[m.Attempt], fields = wire.FieldNames(m.Fields), append(fields, m.Fields)
		for p, shuffled := range m.Shuffled {
			spans[p] = spans[p].Union(shuffled.Range)
			f.emitted[p] += shuffled.Values
		}
		for cell, weight := range m.Weights {
			incoming[cell] += weight
		}
	}
	var widened bool
	f.state.Columns, widened = f.state.Columns.Evolve(fields...)
	for i, c := range f.state.Columns {
		// No value will ever come, and readers of the folder should still see the column.
		if c.Type == schemas.Null && f.plan.Settings.Built {
			f.state.Columns[i].Type = schemas.Text
		}
	}
	order.Columns = f.state.Columns

	rewrites := map[int32][]protocol.Rewrite{}
	for _, rewrite := range f.upkeep(incoming, widened) {
		p := rewrite.Cell.ID.Partition(f.plan.Shuffle.Partitions)
		rewrites[p] = append(rewrites[p], rewrite)
	}
	// A partition with nothing to do is sealed as it stands.
	for p := range f.plan.Shuffle.Partitions {
		if spans[p].Len() > 0 || rewrites[p] != nil {
			order.Reductions = append(order.Reductions, protocol.Reduction{Partition: p, Range: spans[p], Rewrites: rewrites[p]})
		}
	}
	f.begin(order)
	return nil
}

// account checks the accepted attempts' counts, and adds them to the state.
func (f *flight) account() error {
	outcome := manifest.ReplayOutcome{}
	f.state.Counters = maps.Collect(maps.All(f.state.Counters))
	for i, r := range f.reports {
		m, split := r.Mapped, f.splits[i]
		var shuffled int64
		for _, s := range m.Shuffled {
			shuffled += s.Values
		}
		if m.Read != m.Mapped+m.Rejected+m.Tombstones || shuffled != m.Rows+m.Rejects {
			return fmt.Errorf("partition %d, offsets %v: read %d records but accounted for %d, and emitted %d values but shuffled %d",
				split.Partition, split.Range, m.Read, m.Mapped+m.Rejected+m.Tombstones, m.Rows+m.Rejects, shuffled)
		}
		if f.replay != nil && m.Mapper != f.replay.Settings.Mapper {
			return fault.Permanentf("the deployment's partitioners run another Mapper (%s) than the replay: deploy the new one first", cmp.Or(m.Mapper, "the stock one"))
		}
		if first := f.reports[0].Mapped.Mapper; (m.Mapper == "") != (first == "") {
			return fmt.Errorf("some partitioners run the stock Mapper and some %s: run one kind", cmp.Or(first, m.Mapper))
		}
		f.plan.Settings.Mapper = m.Mapper
		outcome.Rows += m.Rows
		outcome.Rejects += m.Rejects
		if !split.Again {
			f.extend(split, m)
		}
	}
	if f.replay == nil {
		return nil
	}
	outcome.ID = f.replay.ID
	f.state.AddOutcome(outcome)
	return f.checkReadable()
}

func (f *flight) extend(split schemas.Split, m *protocol.Mapped) {
	progress := &f.state.Sources[split.Partition]
	progress.Start, progress.End = min(progress.Start, split.Start), max(progress.End, split.End)
	if m.Epoch != nil && (progress.Epoch == nil || m.Epoch.End > progress.Epoch.End) {
		progress.Epoch = m.Epoch
	}
	if m.Last.End > progress.Last.End {
		progress.Last = m.Last
	}
	f.state.Records += m.Read
	f.state.Tombstones += m.Tombstones
	for name, n := range m.Counters {
		f.state.Counters[name] += n
	}
}

func (f *flight) afterReducing() error {
	change := table.Change{Settings: f.plan.Settings, Remove: f.dropped}
	parts := map[manifest.CellID][]manifest.Cell{}
	for i, r := range f.reports {
		work, sealed := f.order.Reductions[i], r.Sealed
		if sealed.Values != f.emitted[work.Partition] {
			return fmt.Errorf("shuffle partition %d: %d values were emitted but %d reduced", work.Partition, f.emitted[work.Partition], sealed.Values)
		}
		balance := sealed.Values - sealed.Dropped
		for _, rewrite := range work.Rewrites {
			for _, s := range rewrite.Segments {
				balance += s.Rows
				change.Remove = append(change.Remove, s)
			}
		}
		for _, s := range sealed.Segments {
			balance -= s.Rows
			f.state.Written += s.Bytes
			change.Add = append(change.Add, s)
			if s.Cell >= 0 {
				f.state.CRS = f.plan.CRS
			}
		}
		if balance != 0 && !f.plan.Settings.Pairs {
			return fmt.Errorf("shuffle partition %d: its segments are %d rows short", work.Partition, balance)
		}
		maps.Copy(parts, sealed.Parts)
	}
	if f.state.CRS == schemas.Undeclared {
		f.state.CRS = f.plan.Settings.CRS
	}
	change.State, change.Layout = f.state, withParts(f.layout, parts)
	f.change = &change
	return nil
}

// shuffled returns where the plan's records end in each shuffle partition.
func (f *flight) shuffled() map[int32]schemas.Offset {
	ends := map[int32]schemas.Offset{}
	for _, r := range f.order.Reductions {
		if r.Len() > 0 {
			ends[r.Partition] = r.End
		}
	}
	return ends
}

// stalled names the tasks that the plan waited for in vain.
func (f *flight) stalled(waited time.Duration) error {
	var partitions []int32
	for i, p := range f.order.Tasks() {
		if f.reports[i] == nil {
			partitions = append(partitions, p)
		}
	}
	role, topic := "partitioner", f.plan.Source.Name
	if f.order.Phase == protocol.Reducing {
		role, topic = "reducer", f.plan.Shuffle.Name
	}
	return fmt.Errorf("no progress for %v on partitions %v of topic %s: is a %s running?", waited, slices.Compact(partitions), topic, role)
}
