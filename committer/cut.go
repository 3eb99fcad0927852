package committer

import (
	"fmt"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// draft starts a flight that changes nothing yet.
func (s *surveyed) draft() *flight {
	state := s.head.State
	// A partition that was added since is read from its start.
	state.Sources = append(slices.Clone(state.Sources), make([]manifest.Progress, max(0, len(s.held)-len(state.Sources)))...)
	return &flight{
		base: s.head, state: state, layout: s.head.Layout,
		stored: slices.Concat(s.head.Segments, s.head.Rejects),
		plan:   protocol.Plan{Base: s.head.Version, Settings: s.head.Settings, Source: s.source, Shuffle: s.shuffle},
	}
}

// cut plans what is new in the source. It returns nil if nothing is.
func (s *surveyed) cut(policy Policy) (*flight, error) {
	var f *flight
	for p, held := range s.held {
		var progress manifest.Progress
		if p < len(s.head.State.Sources) {
			progress = s.head.State.Sources[p]
		}
		next := schemas.Range{Start: progress.End, End: held.End}
		if policy.Until != nil {
			next.End = min(next.End, policy.Until[int32(p)])
		}
		if next.Len() == 0 {
			continue
		}
		if f == nil {
			f = s.draft()
		}
		if lost := next.Clip(schemas.Range{End: held.Start}); lost.Len() > 0 {
			if !policy.SkipLost {
				return nil, fmt.Errorf("retention deleted offsets %v of topic %s, partition %d, before they were indexed: "+
					"pass --skip-lost to go on without them and record the gap", lost, s.source.Name, p)
			}
			next.Start = lost.End
			f.state.Sources[p].Gaps = append(slices.Clone(progress.Gaps), lost)
			f.state.Sources[p].End = lost.End
		}
		f.addSplit(schemas.Split{Partition: int32(p), Range: next})
	}
	return f, nil
}

const (
	// minOffsetWeight keeps plans bounded where most records give no row.
	minOffsetWeight = 64
	// Splits are cut so that a plan has about this many, within these weights.
	splitsPerPlan                  = 16
	minSplitWeight, maxSplitWeight = 4 << 20, 256 << 20
)

// shape trims splits so that their estimated weights add up to at most limit (0
// for no limit), and cuts heavy ones so that one partition can keep several cores
// busy. It returns the share of the weight that is left in.
func shape(splits []schemas.Split, weights []float64, limit int64) (shaped []schemas.Split, share float64) {
	var total float64
	for i, split := range splits {
		weights[i] = max(weights[i], minOffsetWeight*float64(split.Len()))
		total += weights[i]
	}
	if share = 1; limit > 0 && total > float64(limit) {
		share = float64(limit) / total
	}
	target := min(max(total*share/splitsPerPlan, minSplitWeight), maxSplitWeight)
	for i, split := range splits {
		if share < 1 {
			split.End = split.Start + schemas.Offset(max(1, float64(split.Len())*share))
		}
		shaped = append(shaped, divide(split, 1+int64(weights[i]*share/target))...)
	}
	return shaped, share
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
