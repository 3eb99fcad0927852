package committer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// Below both of these, reading an index's records again is cheap. So most of its
// records choose its CRS and types, and not the first.
const smallRecords, smallWeight = 10_000, 64 << 20

// The keys of warnings that are worth repeating now and then.
const rejectsWarning, unreadableWarning, roomWarning = "rejects", "unreadable", "room"

// columnChange says what a plan's columns ask of the stored segments.
type columnChange struct{ retyped, added bool }

// settle adds the accepted attempts' shapes to the census, and chooses the columns. If
// the census now speaks for another CRS, or other types, it sets the plan's successor.
func (p *plan) settle() (change columnChange, err error) {
	base := p.cutFrom.head
	if p.resettling && p.replay == nil && len(p.dropped) > 0 && (p.again.records != base.State.Records || p.again.shapes != base.State.Census.Shapes) {
		return change, refusef("the index keeps the CRS and types of its first records, since they no longer give the same shapes")
	}
	census, rules := p.census()
	columns := p.state.Columns.Evolve(census.Fields, rules)
	crs := cmp.Or(p.Settings.CRS, census.CRS())
	if !rules.Settled && !p.resettling && (crs != p.CRS || !columns.Same(typing.Columns{}.Evolve(census.Fields, rules))) {
		p.successor = p.resettle(crs)
		return change, nil
	}
	change.retyped, change.added = columns.Changes(p.state.Columns)
	if need := manifest.Total(p.stored).Bytes; change.retyped && need > p.cutFrom.room {
		if p.replay != nil {
			return change, noRoom(need, p.cutFrom.room)
		}
		p.warnf(roomWarning, "a column of integers has fractions, which stay in _extra until it can be widened: %v", noRoom(need, p.cutFrom.room))
		return p.keepTypes(columns, census, change), nil
	}
	p.state.Columns, p.state.Census, p.state.Settled = columns, census.Trimmed(columns), rules.Settled
	if crs == schemas.Planar && p.CRS == crs && p.Settings.CRS == schemas.Undeclared && !p.Settings.Built {
		p.warnf("planar", "the index has no CRS, since most coordinates cannot be degrees: check their order, or replay with --crs")
	}
	return change, p.checkBuilt(census.Fields)
}

// census returns that of the next version, and the rules for its columns.
func (p *plan) census() (typing.Census, typing.Rules) {
	parts := []typing.Census{p.state.Census}
	rules := typing.Rules{Declared: p.Settings.Types, Complete: p.Settings.Built, Settled: !p.canResettle()}
	for _, s := range p.stored {
		if holdsRows(s) {
			rules.Rows += s.Rows
		}
	}
	for _, r := range p.reports {
		parts = append(parts, r.Mapped.Census)
		rules.Rows += r.Mapped.Rows
	}
	return typing.Sum(parts...), rules
}

func (p *plan) keepTypes(columns typing.Columns, census typing.Census, change columnChange) columnChange {
	for i, c := range p.state.Columns {
		columns[i].Type = cmp.Or(c.Type, columns[i].Type)
	}
	p.state.Columns, p.state.Census, change.retyped = columns, census.Trimmed(columns), false
	return change
}

func noRoom(need, room int64) error {
	return refusef("rewriting the segments takes about %s, but the disk has %s free: make room, or lower --retention",
		humanize.IBytes(uint64(need)), humanize.IBytes(uint64(room)))
}

// canResettle reports whether the stored rows are few, and all their records still in the topic.
func (p *plan) canResettle() bool {
	if len(p.stored) == 0 || p.resettling {
		return true // every shape is in this plan
	}
	base, stored := p.cutFrom.head, manifest.Total(p.stored)
	counted := base.State.Census.Shapes >= manifest.Total(base.Segments).Rows
	if p.replay != nil || p.state.Settled || !counted || base.State.Records >= smallRecords || stored.Weight >= smallWeight {
		return false
	}
	for partition, progress := range base.State.Sources[:min(len(base.State.Sources), len(p.cutFrom.held))] {
		if progress.Len() > 0 && progress.Start < p.cutFrom.held[partition].Start {
			return false
		}
	}
	return true
}

// resettle returns a plan that reads all of the index again beside p's new records, in a CRS.
func (p *plan) resettle(crs schemas.CRS) *plan {
	next := p.cutFrom.draft()
	next.Settings, next.replay, next.Replayed = p.Settings, p.replay, p.Replayed
	next.resettling, next.CRS, next.backlog = true, crs, p.backlog
	next.state.Columns, next.state.Census = nil, typing.Census{}
	for i, progress := range p.state.Sources {
		next.state.Sources[i].Gaps = progress.Gaps
		next.state.Sources[i].End = max(next.state.Sources[i].End, gapsEnd(progress))
	}
	if len(p.stored) == 0 {
		next.stored, next.dropped, next.splits = nil, p.dropped, p.splits
		return next
	}
	next.stored, next.dropped, next.Replayed = nil, next.stored, manifest.Ranges{}
	for i, progress := range p.cutFrom.head.State.Sources {
		next.Replayed[int32(i)] = progress.Range
		next.addSplit(schemas.Split{Partition: int32(i), Range: progress.Range, Again: true})
	}
	next.splits = append(next.splits, p.splits...)
	return next
}

func gapsEnd(progress manifest.Progress) (end schemas.Offset) {
	for _, gap := range progress.Gaps {
		end = gap.End
	}
	return end
}

// checkBuilt says what a build's columns owe to a few odd values, or to a mistyped name.
func (p *plan) checkBuilt(fields []typing.Field) error {
	if !p.Settings.Built {
		return nil
	}
	undeclared := maps.Clone(p.Settings.Types)
	for _, f := range fields {
		_, declared := undeclared[f.Name]
		delete(undeclared, f.Name)
		if kind, n, place := f.Outliers(); n > 0 && !declared {
			p.warnf("outliers "+f.Name, "field %.80q is stored as text, since %d of its values, as at %s, cannot be %v: "+
				"if they are units, totals or blanks, pass --type '%.80s=%v', which keeps them in _extra", f.Name, n, place, kind, f.Name, kind)
		}
	}
	if len(undeclared) > 0 && len(fields) > 0 {
		return refusef("--type names the field %q, which no shape has", slices.Min(slices.Collect(maps.Keys(undeclared))))
	}
	return nil
}

func (p *plan) warnOfExtras(extras manifest.Extras) {
	for _, c := range p.state.Columns {
		if n := extras.Missed[c.Field]; n > 0 {
			p.warnf("missed "+c.Field, "%d values of field %.80q are not %v, so other engines find them in _extra: "+
				"'shapeloom status' counts them, and --type gives the column another type", n, c.Field, c.Type)
		}
	}
	if extras.Rare > 0 {
		p.warnf("rare", "%d values are of fields too rare for a column, so other engines find them in _extra: --type gives a field one", extras.Rare)
	}
}
