package committer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// plan is the plan under way, and the version that it is building.
type plan struct {
	protocol.Plan
	// cutFrom is the survey that it was cut from, whose head is its base.
	cutFrom *surveyed
	splits  []schemas.Split
	// replay is the request that it serves, if any.
	replay *Replay
	// resettling says that it reads the index again, to choose its CRS and types anew.
	resettling bool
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
	// again sums up what the replayed ranges gave.
	again struct{ rows, rejects int64 }
	// weights has what an offset of each source partition turned out to weigh.
	weights     map[int32]float64
	firstReject string
	warnings    []warning

	// A plan ends with one of these: the commit to make, or a plan to run in its place.
	change    *table.Change
	successor *plan
}

// warning is something that the user should hear of, though the plan commits.
type warning struct {
	// key is the same for warnings that say nothing new.
	key, text string
}

func (p *plan) warnf(key, format string, args ...any) {
	p.warnings = append(p.warnings, warning{key, fmt.Sprintf(format, args...)})
}

// refusal is the error of a plan that no retry would save.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (p *plan) addSplit(s schemas.Split) {
	if s.Len() > 0 {
		p.splits = append(p.splits, s)
	}
}

func holdsRows(s manifest.Segment) bool { return s.Cell != manifest.RejectCell }

// fresh reports whether no stored shape ties the plan to a layout or a CRS.
func (p *plan) fresh() bool {
	return !slices.ContainsFunc(p.stored, func(s manifest.Segment) bool { return s.Cell >= 0 })
}

// launch starts the first phase. recent has what an offset of each partition last weighed.
func (p *plan) launch(id string, limit int64, recent map[int32]float64) {
	p.ID, p.state.Plan = id, id
	if p.replay == nil && !p.resettling && !p.Settings.Built {
		p.limit = limit
	}
	if p.fresh() {
		p.beginSampling()
		return
	}
	var offsets int64
	for _, progress := range p.cutFrom.head.State.Sources {
		offsets += progress.Len()
	}
	mean := float64(manifest.Total(p.stored).Weight+manifest.Total(p.dropped).Weight) / float64(max(offsets, 1))
	weights := make([]float64, len(p.splits))
	for i, split := range p.splits {
		perOffset, known := recent[split.Partition]
		if !known {
			perOffset = mean
		}
		weights[i] = float64(split.Len()) * perOffset
	}
	p.CRS = cmp.Or(p.CRS, p.state.CRS)
	p.beginMapping(p.size(weights))
}

func (p *plan) beginMapping(sized sizing) {
	p.splits, p.backlog = sized.splits, p.backlog || sized.share < 1
	p.begin(protocol.Order{Phase: protocol.Mapping, Splits: sized.splits, Limits: sized.limits, Cells: p.layout.Cells})
}

func (p *plan) begin(order protocol.Order) {
	order.Plan = p.Plan
	p.order, p.open = &order, len(order.Tasks())
	p.reports = make([]*protocol.Report, p.open)
}

// awaits reports whether r is about a task that is still open. The first attempt
// to report is the accepted one.
func (p *plan) awaits(r *protocol.Report) bool {
	return r.Plan == p.ID && r.Phase == p.order.Phase && r.Task < len(p.reports) && p.reports[r.Task] == nil
}

// advance ends a phase whose every task is reported, and begins the next.
func (p *plan) advance() error {
	switch p.order.Phase {
	case protocol.Sampling:
		return p.afterSampling()
	case protocol.Mapping:
		return p.afterMapping()
	default:
		return p.afterReducing()
	}
}

func (p *plan) afterMapping() error {
	p.dropAfterStops()
	if err := p.account(); err != nil {
		return err
	}
	change, err := p.settle()
	if err != nil || p.successor != nil {
		return err
	}
	order := protocol.Order{Phase: protocol.Reducing, Accepted: map[string][]string{}, Columns: p.state.Columns, Unread: p.unread()}
	spans, incoming := manifest.Ranges{}, map[manifest.CellID]int64{}
	p.emitted = map[int32]int64{}
	for _, r := range p.reports {
		m := r.Mapped
		order.Accepted[m.Attempt] = wire.FieldNames(m.Census.Fields)
		for partition, shuffled := range m.Shuffled {
			spans[partition] = spans[partition].Union(shuffled.Range)
			p.emitted[partition] += shuffled.Values
		}
		for cell, weight := range m.Weights {
			incoming[cell] += weight
		}
	}
	rewrites := map[int32][]protocol.Rewrite{}
	for _, rewrite := range p.audit(p.upkeep(incoming, change), order.Unread) {
		partition := rewrite.Cell.ID.Partition(p.Shuffle.Partitions)
		rewrites[partition] = append(rewrites[partition], rewrite)
	}
	// A partition with nothing to do is sealed as it stands.
	for i := range p.Shuffle.Partitions {
		if spans[i].Len() > 0 || rewrites[i] != nil {
			order.Reductions = append(order.Reductions, protocol.Reduction{Partition: i, Range: spans[i], Rewrites: rewrites[i]})
		}
	}
	p.begin(order)
	return nil
}

func (p *plan) afterReducing() error {
	change := table.Change{Settings: p.Settings, Remove: p.dropped}
	parts := map[manifest.CellID][]manifest.Cell{}
	for i, r := range p.reports {
		work, sealed := p.order.Reductions[i], r.Sealed
		if sealed.Values != p.emitted[work.Partition] {
			return fmt.Errorf("shuffle partition %d: %d values were emitted but %d reduced", work.Partition, p.emitted[work.Partition], sealed.Values)
		}
		written := manifest.Total(sealed.Segments)
		short := sealed.Values - sealed.Dropped - written.Rows
		for _, rewrite := range work.Rewrites {
			short += manifest.Total(rewrite.Segments).Rows
			change.Remove = append(change.Remove, rewrite.Segments...)
		}
		if short != 0 {
			return fmt.Errorf("shuffle partition %d: its segments are %d rows short", work.Partition, short)
		}
		p.state.Written += written.Bytes
		change.Add = append(change.Add, sealed.Segments...)
		maps.Copy(parts, sealed.Parts)
	}
	if err := p.checkReplaced(); err != nil {
		return err
	}
	if slices.ContainsFunc(change.Add, func(s manifest.Segment) bool { return s.Cell >= 0 }) {
		p.state.CRS = p.CRS
	}
	p.state.CRS = cmp.Or(p.state.CRS, p.Settings.CRS)
	p.warnOfExtras(manifest.ExtrasOf(change.Add))
	change.State, change.Layout = p.state, withParts(p.layout, parts)
	p.change = &change
	return nil
}

// shuffled returns where the plan's records end in each shuffle partition.
func (p *plan) shuffled() map[int32]schemas.Offset {
	ends := map[int32]schemas.Offset{}
	for _, r := range p.order.Reductions {
		if r.Len() > 0 {
			ends[r.Partition] = r.End
		}
	}
	return ends
}

// stalled names the tasks that the plan waited for in vain.
func (p *plan) stalled(waited time.Duration) error {
	var partitions []int32
	for i, partition := range p.order.Tasks() {
		if p.reports[i] == nil {
			partitions = append(partitions, partition)
		}
	}
	role, topic := "partitioner", p.Source.Name
	if p.order.Phase == protocol.Reducing {
		role, topic = "reducer", p.Shuffle.Name
	}
	return fmt.Errorf("no progress for %v on partitions %v of topic %s: is a %s running?", waited, slices.Compact(partitions), topic, role)
}
