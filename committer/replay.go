package committer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// cutReplay plans the open request, or says why it cannot be done.
func (s *surveyed) cutReplay() (*plan, error) {
	p := s.draft()
	p.replay, p.Replayed = s.replay, manifest.Ranges{}
	p.Settings.Correct(s.replay.Settings)
	for _, partition := range slices.Sorted(maps.Keys(s.replay.From)) {
		if int(partition) >= len(s.held) {
			return nil, fmt.Errorf("topic %s has no partition %d", s.source.Name, partition)
		}
		if err := p.replayPartition(partition, s.held[partition]); err != nil {
			return nil, fmt.Errorf("topic %s, partition %d: %w", s.source.Name, partition, err)
		}
	}
	need := p.dropReplayed()
	if need > s.room {
		return nil, noRoom(need, s.room)
	}
	if !slices.ContainsFunc(p.stored, holdsRows) {
		p.state.Columns, p.state.Census = nil, typing.Census{}
	}
	if crs := p.Settings.CRS; crs != s.head.Settings.CRS && crs != p.state.CRS && !p.fresh() {
		return nil, fmt.Errorf("rows outside the range would keep the CRS %.40q: replay the whole index to change it, or if the topic no longer has it all, start a new one", p.state.CRS)
	}
	return p, nil
}

// dropReplayed lets the segments go that lie wholly inside the replayed ranges, and
// returns the bytes of all that the ranges touch.
func (p *plan) dropReplayed() (touched int64) {
	all := p.stored
	p.stored = nil
	for _, stored := range all {
		if p.Replayed.Overlap(stored.Offsets) {
			touched += stored.Bytes
		}
		if covers(p.Replayed, stored.Offsets) {
			p.dropped = append(p.dropped, stored)
		} else {
			p.stored = append(p.stored, stored)
		}
	}
	return touched
}

func (p *plan) replayPartition(partition int32, held schemas.Range) error {
	indexed := p.state.Sources[partition].Range
	span := schemas.Range{Start: p.replay.From[partition], End: indexed.End}
	if to, ok := p.replay.To[partition]; ok {
		span.End = to
	}
	switch {
	case span.Len() == 0:
		return nil
	case span.Clip(held) != span:
		return fmt.Errorf("it holds offsets %v, not all of %v, so a replay would delete the only copy of some rows", held, span)
	case span.Start > indexed.End || span.End < indexed.Start:
		return fmt.Errorf("offsets %v do not touch the index's %v, and would leave a hole", span, indexed)
	}
	p.Replayed[partition] = span
	p.addSplit(schemas.Split{Partition: partition, Start: span.Start, End: indexed.Start})
	p.addSplit(schemas.Split{Partition: partition, Range: span.Clip(indexed), Again: true})
	p.addSplit(schemas.Split{Partition: partition, Start: indexed.End, End: span.End})
	return nil
}

func covers(outer, inner manifest.Ranges) bool {
	for p, r := range inner {
		if r.Clip(outer[p]) != r {
			return false
		}
	}
	return len(inner) > 0
}

// unread returns what a replay could not read again, as far as the user has not allowed it.
func (p *plan) unread() map[int32]protocol.Unread {
	if len(p.Replayed) == 0 {
		return nil
	}
	all := map[int32]protocol.Unread{}
	for i, r := range p.reports {
		unread := all[p.splits[i].Partition]
		if p.replay == nil || !p.replay.AllowCompacted {
			unread.Absent = append(unread.Absent, r.Mapped.Unread.Absent...)
		}
		if p.replay != nil && !p.replay.AllowRejects {
			unread.Rejected = append(unread.Rejected, r.Mapped.Unread.Rejected...)
		}
		all[p.splits[i].Partition] = unread
	}
	return all
}

// audit has reducers go through each dropped segment that may hold a row of an unread
// record. Only its rows can tell a record that compaction removed from a transaction's marker.
func (p *plan) audit(rewrites []protocol.Rewrite, unread map[int32]protocol.Unread) []protocol.Rewrite {
	byCell := map[manifest.CellID]int{}
	for i, rewrite := range rewrites {
		byCell[rewrite.Cell.ID] = i
	}
	var unseen []manifest.Segment
	for _, s := range p.dropped {
		if !mayHold(s, unread) {
			unseen = append(unseen, s)
			continue
		}
		i, known := byCell[s.Cell]
		if !known {
			i = len(rewrites)
			byCell[s.Cell], rewrites = i, append(rewrites, protocol.Rewrite{Cell: manifest.Cell{ID: s.Cell}})
		}
		rewrites[i].Segments = append(rewrites[i].Segments, s)
	}
	p.dropped = unseen
	return rewrites
}

func mayHold(s manifest.Segment, unread map[int32]protocol.Unread) bool {
	for partition, r := range s.Offsets {
		if unread[partition].Absent.Overlaps(r) || holdsRows(s) && unread[partition].Rejected.Overlaps(r) {
			return true
		}
	}
	return false
}

// checkReplaced refuses a replay, or a resettling, that would take rows away, unless the user has allowed it.
func (p *plan) checkReplaced() error {
	if len(p.Replayed) == 0 {
		return nil
	}
	var absent, rejected, rows, rejects int64
	for _, r := range p.reports {
		absent, rejected = absent+r.Sealed.Absent, rejected+r.Sealed.Rejected
		rows, rejects = rows+r.Sealed.Rederived, rejects+r.Sealed.Dropped-r.Sealed.Rederived
	}
	for _, s := range p.dropped {
		if holdsRows(s) {
			rows += s.Rows
		} else {
			rejects += s.Rows
		}
	}
	if p.again.rejects > rejects { // a record of many shapes may have kept one of them
		rejected = max(rejected, rows-p.again.rows)
	}
	switch {
	case p.replay == nil && (absent > 0 || p.again.rows+p.again.rejects < rows):
		return refusef("the index keeps the CRS and types of its first records, since they are gone or give fewer shapes now")
	case p.replay == nil:
	case absent > 0:
		return refusef("topic %s no longer has the records of %d stored rows and rejects, so the index has their only copy; "+
			"it is or was compacted: pass --allow-compacted to replace them with what the topic still has", p.Source.Name, absent)
	case typing.Common(rejected, max(rows, p.again.rows)) && !p.replay.AllowRejects:
		return refusef("%d of the range's %d rows would become rejects: check --format and --crs, or pass --allow-rejects; the first: %s",
			rejected, rows, p.firstReject)
	}
	return nil
}

// refuse commits a version that only tells the requester why not.
func (s *surveyed) refuse(id string, why error) commit {
	c := s.emptyCommit(id)
	c.change.State.AddOutcome(manifest.ReplayOutcome{ID: s.replay.ID, Refusal: strings.ToValidUTF8(why.Error(), "?")})
	return c
}
