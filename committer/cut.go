package committer

import (
	"fmt"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// draft starts a plan that changes nothing yet.
func (s *surveyed) draft() *plan {
	state := s.head.State
	// A partition that was added since is read from its start.
	state.Sources = append(slices.Clone(state.Sources), make([]manifest.Progress, max(0, len(s.held)-len(state.Sources)))...)
	return &plan{
		cutFrom: s, state: state, layout: s.head.Layout,
		stored: slices.Concat(s.head.Segments, s.head.Rejects),
		Base:   s.head.Version, Settings: s.head.Settings, Source: s.source, Shuffle: s.shuffle,
	}
}

// emptyCommit makes a version that changes nothing.
func (s *surveyed) emptyCommit(id string) commit {
	state := s.head.State
	state.Plan = id
	return commit{base: s.head, change: table.Change{Settings: s.head.Settings, State: state, Layout: s.head.Layout}}
}

// cut plans what is new in the source. It returns nil if nothing is.
func (s *surveyed) cut(policy Policy) (*plan, error) {
	var p *plan
	for partition, held := range s.held {
		var progress manifest.Progress
		if partition < len(s.head.State.Sources) {
			progress = s.head.State.Sources[partition]
		}
		next := schemas.Range{Start: progress.End, End: held.End}
		if policy.Until != nil {
			next.End = min(next.End, policy.Until[int32(partition)])
		}
		if next.Len() == 0 {
			continue
		}
		if p == nil {
			p = s.draft()
		}
		if lost := next.Clip(schemas.Range{End: held.Start}); lost.Len() > 0 {
			if !policy.SkipLost {
				return nil, fmt.Errorf("retention deleted offsets %v of topic %s, partition %d, before they were indexed: "+
					"pass --skip-lost to go on without them and record the gap", lost, s.source.Name, partition)
			}
			next.Start = lost.End
			p.state.Sources[partition].Gaps = append(slices.Clone(progress.Gaps), lost)
			p.state.Sources[partition].End = lost.End
		}
		p.addSplit(schemas.Split{Partition: int32(partition), Range: next})
	}
	return p, nil
}

const (
	// minOffsetWeight keeps plans bounded where most records give no row.
	minOffsetWeight = 64
	// Splits are cut so that a plan has about this many, within these weights. A split of a topic
	// starts and ends with a wait for the broker, and one of a file costs next to nothing.
	splitsPerPlan, splitsPerBuild  = 16, 64
	minSplitWeight, maxSplitWeight = 4 << 20, 256 << 20
	// slack is how far a split may pass its share of the limit, as estimates are never exact.
	slack = 1.25
)

// sizing is the splits to map.
type sizing struct {
	splits []schemas.Split
	// limits has the weight at which each stops short, in case records have grown.
	limits []int64
	// share is how much of the plan's estimated weight they have.
	share float64
}

// size trims the splits so that their estimated weights add up to at most the plan's
// limit, and cuts heavy ones so that one partition can keep several cores busy.
func (p *plan) size(weights []float64) sizing {
	var total float64
	for i, split := range p.splits {
		weights[i] = max(weights[i], minOffsetWeight*float64(split.Len()))
		total += weights[i]
	}
	sized := sizing{share: 1}
	if p.limit > 0 && total > float64(p.limit) {
		sized.share = float64(p.limit) / total
	}
	count := float64(splitsPerPlan)
	if p.Settings.Built {
		count = splitsPerBuild
	}
	target := min(max(total*sized.share/count, minSplitWeight), maxSplitWeight)
	for i, split := range p.splits {
		if sized.share < 1 {
			split.End = split.Start + schemas.Offset(max(1, float64(split.Len())*sized.share))
		}
		pieces := divide(split, 1+int64(weights[i]*sized.share/target))
		sized.splits = append(sized.splits, pieces...)
		if p.limit > 0 {
			limit := slack * float64(p.limit) * weights[i] / total / float64(len(pieces))
			sized.limits = append(sized.limits, slices.Repeat([]int64{1 + int64(limit)}, len(pieces))...)
		}
	}
	return sized
}

// divide cuts a split into n of equal length, or as many as it has offsets.
func divide(split schemas.Split, n int64) (pieces []schemas.Split) {
	n = min(n, split.Len())
	for i := range n {
		piece := split
		piece.Start = split.Start + schemas.Offset(split.Len()*i/n)
		piece.End = split.Start + schemas.Offset(split.Len()*(i+1)/n)
		pieces = append(pieces, piece)
	}
	return pieces
}
