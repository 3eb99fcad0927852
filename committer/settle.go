package committer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// Below all of these, reading an index's records again is cheap. So most of its
// records choose its CRS and types, and not the first.
const smallVoters, smallRecords, smallWeight = 10_000, 1 << 20, 64 << 20

// fewVoters must not settle an index, however much they weigh.
const fewVoters = 100

// The keys of warnings that are worth repeating now and then.
const rejectsWarning, unreadableWarning, roomWarning = "rejects", "unreadable", "room"

// columnChange says what a plan's columns ask of the stored segments.
type columnChange struct{ retyped, added bool }

// settle adds the accepted attempts' shapes to the census, and chooses the columns. If
// the census now speaks for another CRS, or other types, it sets the plan's successor.
func (p *plan) settle() (change columnChange, err error) {
	census, rules := p.census()
	columns := p.state.Columns.Evolve(census.Fields, rules)
	crs := cmp.Or(p.Settings.CRS, census.CRS())
	if !rules.Settled && !p.resettling && (crs != p.CRS || !columns.Same(typing.Columns{}.Evolve(census.Fields, rules))) {
		p.successor = p.resettle(crs)
		return change, nil
	}
	change.retyped, change.added = columns.Changes(p.state.Columns)
	change.retyped = change.retyped || p.resettling
	if need := manifest.Total(p.stored).Bytes; change.retyped && need > p.cutFrom.room {
		if p.replay != nil || p.resettling {
			return change, noRoom(need, p.cutFrom.room)
		}
		p.warnf(roomWarning, "a column of integers has fractions, which stay in _extra until it can be widened: %v", noRoom(need, p.cutFrom.room))
		return p.keepTypes(columns, census, change), nil
	}
	p.state.Columns, p.state.Census, p.state.Settled = columns, census.Trimmed(columns), rules.Settled && census.Shapes > 0
	if crs == schemas.Planar && p.CRS == crs && p.Settings.CRS == schemas.Undeclared && !p.Settings.Built {
		p.warnf("planar", "the index has no CRS, since most coordinates cannot be degrees: check their order, or replay with --crs")
	}
	return change, p.checkDeclared(census.Fields)
}

// census returns that of the next version, and the rules for its columns.
func (p *plan) census() (typing.Census, typing.Rules) {
	parts := []typing.Census{p.state.Census}
	rules := typing.Rules{Declared: p.Settings.Types, Complete: p.Settings.Built, Settled: !p.canResettle()}
	var rows int64
	for _, s := range p.stored {
		if holdsRows(s) {
			rows += s.Rows
		}
	}
	for _, r := range p.reports {
		parts = append(parts, r.Mapped.Census)
		rows += r.Mapped.Rows
	}
	census := typing.Sum(parts...)
	rules.Voters = census.Voters + max(0, rows-census.Shapes) // an index may be older than its census
	return census, rules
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

// canResettle reports whether the stored rows are so few that their CRS and types may yet change.
func (p *plan) canResettle() bool {
	if len(p.stored) == 0 || p.resettling {
		return true
	}
	base := p.cutFrom.head
	census := base.State.Census
	counted := census.Shapes >= manifest.Total(base.Segments).Rows
	light := census.Voters < fewVoters || manifest.Total(p.stored).Weight < smallWeight
	return p.replay == nil && !p.state.Settled && counted && light && census.Voters < smallVoters && base.State.Records < smallRecords
}

// resettle returns a plan in a CRS that reads, beside p's records, all of the index's that
// the topic still has. The rows of any others are rewritten.
func (p *plan) resettle(crs schemas.CRS) *plan {
	next := p.cutFrom.draft()
	next.Settings, next.replay, next.Replayed = p.Settings, p.replay, p.Replayed
	next.resettling, next.CRS, next.backlog = true, crs, p.backlog
	for i, progress := range p.state.Sources {
		next.state.Sources[i].Gaps = progress.Gaps
		for _, gap := range progress.Gaps {
			next.state.Sources[i].End = max(next.state.Sources[i].End, gap.End)
		}
	}
	if len(p.stored) == 0 {
		next.stored, next.dropped = nil, p.dropped
	} else {
		next.readAgain()
	}
	next.splits, next.state.Columns = append(next.splits, p.splits...), nil
	if !slices.ContainsFunc(next.stored, holdsRows) {
		next.state.Census = typing.Census{}
	}
	if was := next.state.CRS; len(p.stored) > 0 && was != crs && was != schemas.Undeclared {
		next.StoredCRS = was
		next.warnf("crs "+string(crs), "most records are in the CRS %.40s, so the index now is, and rows that cannot be have become rejects", crs)
	}
	return next
}

func (p *plan) readAgain() {
	p.Replayed = manifest.Ranges{}
	sources, held := p.cutFrom.head.State.Sources, p.cutFrom.held
	for i, progress := range sources[:min(len(sources), len(held))] {
		split := schemas.Split{Partition: int32(i), Range: progress.Clip(held[i]), Again: true}
		p.Replayed[split.Partition] = split.Range
		p.addSplit(split)
	}
	p.dropReplayed()
}

// checkDeclared says what the columns owe to a mistyped name or, in a build, to a few odd values.
func (p *plan) checkDeclared(fields []typing.Field) error {
	undeclared := maps.Clone(p.Settings.Types)
	for _, f := range fields {
		_, declared := undeclared[f.Name]
		delete(undeclared, f.Name)
		if !p.Settings.Built || declared {
			continue
		}
		if kind, n, place := f.Outliers(); n > 0 {
			p.warnf("outliers "+f.Name, "field %.80q is stored as text for the sake of %s, as at %s, that cannot be %v: "+
				"if that is a unit, a total or a blank, pass --type '%.80s=%v', which keeps it in _extra", f.Name, number.Count(n, "value"), place, kind, f.Name, kind)
		}
	}
	if len(undeclared) == 0 || len(fields) == 0 {
		return nil
	}
	unknown := fmt.Errorf("--type names the field %q, which no shape has", slices.Min(slices.Collect(maps.Keys(undeclared))))
	if p.Settings.Built {
		return refusal{unknown}
	}
	p.warnf("undeclared", "%v so far", unknown)
	return nil
}

func (p *plan) warnOfExtras(extras manifest.Extras) {
	for _, c := range p.state.Columns {
		if n := extras.Missed[c.Field]; n > 0 {
			p.warnf("missed "+c.Field, "field %.80q is %v but for %s, so other engines find them in _extra: "+
				"'shapeloom status' counts them, and --type gives the column another type", c.Field, c.Type, number.Count(n, "value"))
		}
	}
	if extras.Rare > 0 {
		p.warnf("rare", "some fields are too rare for a column, so other engines find them in _extra: --type gives a field one")
	}
}
