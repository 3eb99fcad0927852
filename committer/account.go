package committer

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// dropAfterStops ends each partition's range where an attempt reached its limit.
// The attempts after that one are not accepted, and the next plan takes their records.
func (p *plan) dropAfterStops() {
	var splits []schemas.Split
	var reports []*protocol.Report
	stopped := map[int32]bool{}
	for i, split := range p.splits {
		if stopped[split.Partition] {
			continue
		}
		if end := p.reports[i].Mapped.Stopped; end != nil {
			split.End, stopped[split.Partition], p.backlog = *end, true, true
		}
		splits, reports = append(splits, split), append(reports, p.reports[i])
	}
	p.splits, p.reports = splits, reports
}

// account checks the accepted attempts' counts, and adds them to the state.
func (p *plan) account() error {
	var outcome manifest.ReplayOutcome
	weights, offsets := map[int32]int64{}, map[int32]int64{}
	p.state.Counters = maps.Collect(maps.All(p.state.Counters))
	for i, r := range p.reports {
		m, split := r.Mapped, p.splits[i]
		if err := p.checkAttempt(split, m); err != nil {
			return err
		}
		p.Settings.Mapper = m.Mapper
		outcome.Rows += m.Rows
		outcome.Rejects += m.Rejects
		offsets[split.Partition] += split.Len()
		for _, weight := range m.Weights {
			weights[split.Partition] += weight
		}
		if split.Again {
			p.again.rows += m.Rows
			p.again.rejects += m.Rejects
		} else {
			p.extend(split, m)
		}
	}
	p.weights = map[int32]float64{}
	for partition, weight := range weights {
		p.weights[partition] = float64(weight) / float64(offsets[partition])
	}
	if p.replay != nil {
		outcome.ID = p.replay.ID
		p.state.AddOutcome(outcome)
	}
	p.countUnreadable()
	return p.checkReadable()
}

func (p *plan) checkAttempt(split schemas.Split, m *protocol.Mapped) error {
	var shuffled int64
	for _, s := range m.Shuffled {
		shuffled += s.Values
	}
	first := p.reports[0].Mapped.Mapper
	switch {
	case m.Read != m.Mapped+m.Rejected+m.Tombstones || shuffled != m.Rows+m.Rejects:
		return fmt.Errorf("partition %d, offsets %v: read %d records but accounted for %d, and emitted %d values but shuffled %d",
			split.Partition, split.Range, m.Read, m.Mapped+m.Rejected+m.Tombstones, m.Rows+m.Rejects, shuffled)
	case p.replay != nil && m.Mapper != p.replay.Settings.Mapper:
		return fault.Permanentf("the deployment's partitioners run another Mapper (%s) than the replay: deploy the new one first", cmp.Or(m.Mapper, "the stock one"))
	case (m.Mapper == "") != (first == ""):
		return fmt.Errorf("some partitioners run the stock Mapper and some %s: run one kind", cmp.Or(first, m.Mapper))
	}
	return nil
}

func (p *plan) extend(split schemas.Split, m *protocol.Mapped) {
	progress := &p.state.Sources[split.Partition]
	progress.Start, progress.End = min(progress.Start, split.Start), max(progress.End, split.End)
	if m.Epoch != nil && (progress.Epoch == nil || m.Epoch.End > progress.Epoch.End) {
		progress.Epoch = m.Epoch
	}
	if m.Last.End > progress.Last.End {
		progress.Last = m.Last
	}
	p.state.Records += m.Read
	p.state.Tombstones += m.Tombstones
	for name, n := range m.Counters {
		p.state.Counters[name] += n
	}
}

// rejects sums up the phase's rejected records, and reports whether any record could be read.
func (p *plan) rejects() (records int64, first string, readable bool) {
	for _, r := range p.reports {
		m := r.Mapped
		records, first = records+m.Rejected, cmp.Or(first, m.FirstReject)
		readable = readable || m.Rows+m.Mapped+m.Shapes > 0
	}
	return records, first, readable
}

func (p *plan) countUnreadable() {
	records, first, readable := p.rejects()
	p.firstReject = first
	p.state.Unreadable += records
	if readable {
		p.state.Unreadable = 0
	}
	switch {
	case first == "" || p.Settings.Built || p.replay != nil:
	case readable:
		p.warnf(rejectsWarning, "some records were stored as rejects; the first: %s", first)
	default:
		p.warnf(unreadableWarning, "no record could be read, so all were stored as rejects; the first: %s", first)
	}
}

// checkReadable refuses a build or a replay whose records gave rejects and nothing else.
// A deployment goes on, or one bad record could stop it.
func (p *plan) checkReadable() error {
	_, first, readable := p.rejects()
	if readable || first == "" || p.acceptsUnreadable() {
		return nil
	}
	return refusef("no record could be read; the first: %s", first)
}

func (p *plan) acceptsUnreadable() bool {
	if p.replay != nil {
		return p.replay.AllowRejects
	}
	return !p.cutFrom.oneOff || len(p.stored) > 0
}
