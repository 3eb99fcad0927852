package index

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

const recentVersions = 5

// Status sums up one version. docs/inspect.md describes each field.
type Status struct {
	Location   string          `json:"location"`
	ID         string          `json:"id"`
	Version    schemas.Version `json:"version"`
	Time       time.Time       `json:"time"`
	Rows       int64           `json:"rows"`
	Rejects    int64           `json:"rejects"`
	Records    int64           `json:"records"`
	Tombstones int64           `json:"tombstones"`
	Segments   int             `json:"segments"`
	Bytes      int64           `json:"bytes"`
	// RetiredFiles and RetiredBytes count the segments in the folder that this version
	// does not hold: those of other versions, and of plans that failed or are under way.
	RetiredFiles int              `json:"retiredFiles"`
	RetiredBytes int64            `json:"retiredBytes"`
	Extent       *schemas.Box     `json:"extent"`
	CRS          schemas.CRS      `json:"crs"`
	Columns      []schemas.Column `json:"columns"`
	// Missed counts, by field, the values that are in _extra for not being of their column's
	// type. RareValues counts those that are there because their field had no column.
	Missed     map[string]int64 `json:"missed"`
	RareValues int64            `json:"rareValues"`
	Cells      Cells            `json:"cells"`
	Counters   map[string]int64 `json:"counters"`
	Topic      string           `json:"topic"`
	TopicID    string           `json:"topicId"`
	Built      bool             `json:"built"`
	Partitions []Partition      `json:"partitions"`
	Lag        *int64           `json:"lag,omitzero"`
	History    []Commit         `json:"history"`
}

// Commit is what made one version. Its counts leave out rejects.
type Commit struct {
	Version schemas.Version `json:"version"`
	Time    time.Time       `json:"time"`
	Plan    string          `json:"plan"`
	// Operation is in Delta's words: CREATE TABLE, WRITE, or OPTIMIZE for a pure compaction.
	Operation string `json:"operation"`
	// Added and Removed count segments.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// NewRows is the rows added less the rows removed.
	NewRows int64 `json:"newRows"`
	// Rows and Segments are what the index held afterwards.
	Rows     int64 `json:"rows"`
	Segments int   `json:"segments"`
}

// Cells says how well the layout divides the rows.
type Cells struct {
	Count int `json:"count"`
	// Used counts the cells that hold rows. The other figures are of those.
	Used        int   `json:"used"`
	MinBytes    int64 `json:"minBytes"`
	MedianBytes int64 `json:"medianBytes"`
	MaxBytes    int64 `json:"maxBytes"`
	// Balance is the largest cell's bytes over the mean.
	Balance float64 `json:"balance"`
	// Overlap is the area that pairs of cells' contents share, over the sum of their areas.
	Overlap float64 `json:"overlap"`
}

// Partition is the part of one source partition that the index holds.
type Partition struct {
	Partition int `json:"partition"`
	schemas.Range
	Gaps []schemas.Range `json:"gaps,omitempty"`
	// Lag is how many offsets the topic has after End.
	Lag *int64 `json:"lag,omitzero"`
}

// Status sums up the version from its log and a listing of the folder. It opens no
// segment, and leaves the lag to shapeloom.MeasureLag.
func (x *Index) Status(ctx context.Context) (*Status, error) {
	v := x.view.Load()
	s := &Status{
		Location: x.store.Location(""), ID: v.Settings.ID, Version: v.Version, Time: v.Time.UTC(),
		Records: v.State.Records, Tombstones: v.State.Tombstones, Counters: maps.Clone(v.State.Counters),
		Segments: len(v.Segments), CRS: v.State.CRS, Columns: v.attributes(), Cells: v.cells(),
		Topic: v.Settings.Topic, TopicID: v.Settings.TopicID, Built: v.Settings.Built,
	}
	live, extras := manifest.Total(v.Segments), manifest.ExtrasOf(v.Segments)
	s.Rows, s.Bytes, s.Rejects = live.Rows, live.Bytes, manifest.Total(v.Rejects).Rows
	s.Missed, s.RareValues = extras.Missed, extras.Rare
	if !v.space.Extent.IsEmpty() {
		s.Extent = new(v.space.Extent)
	}
	for i, source := range v.State.Sources {
		s.Partitions = append(s.Partitions, Partition{Partition: i, Range: source.Range, Gaps: slices.Clone(source.Gaps)})
	}
	if err := s.addRetired(ctx, x.store, v); err != nil {
		return nil, err
	}
	if err := s.addHistory(ctx, x.store); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Status) addRetired(ctx context.Context, st store.Store, v *view) error {
	live := map[string]bool{}
	for _, meta := range slices.Concat(v.Segments, v.Rejects) {
		live[meta.Path] = true
	}
	for _, folder := range []string{"", manifest.RejectsFolder} {
		entries, err := st.List(ctx, folder, "")
		if err != nil {
			return err
		}
		for _, e := range entries {
			if _, ours := manifest.SegmentVersion(e.Name); ours && !live[e.Name] {
				s.RetiredFiles++
				s.RetiredBytes += e.Size
			}
		}
	}
	return nil
}

func (s *Status) addHistory(ctx context.Context, st store.Store) error {
	history, err := table.History(ctx, st, recentVersions)
	for _, h := range history {
		if h.Version <= s.Version {
			s.History = append(s.History, Commit{
				Version: h.Version, Time: h.Time, Plan: h.Plan, Operation: h.Operation,
				Added: h.Added, Removed: h.Removed, NewRows: h.NewRows, Rows: h.Rows, Segments: h.Segments,
			})
		}
	}
	return err
}

// SetLag fills in the lag, given the offsets that each partition of the topic holds now.
func (s *Status) SetLag(held []schemas.Range) {
	s.Lag = new(int64)
	for i, r := range held {
		if i == len(s.Partitions) { // added since this version
			s.Partitions = append(s.Partitions, Partition{Partition: i, Start: r.Start, End: r.Start})
		}
		lag := schemas.Range{Start: s.Partitions[i].End, End: r.End}.Len()
		s.Partitions[i].Lag = &lag
		*s.Lag += lag
	}
}

func (v *view) cells() Cells {
	bytes, extents, total := map[manifest.CellID]int64{}, map[manifest.CellID]schemas.Box{}, int64(0)
	for _, s := range v.Segments {
		if s.Extent.IsEmpty() {
			continue
		}
		if extent, ok := extents[s.Cell]; ok {
			s.Extent = s.Extent.Union(extent)
		}
		extents[s.Cell], total = s.Extent, total+s.Bytes
		bytes[s.Cell] += s.Bytes
	}
	c := Cells{Count: len(v.Layout.Cells), Used: len(bytes)}
	if total > 0 {
		sizes := slices.Sorted(maps.Values(bytes))
		c.MinBytes, c.MedianBytes, c.MaxBytes = sizes[0], sizes[c.Used/2], sizes[c.Used-1]
		c.Balance = float64(c.MaxBytes) * float64(c.Used) / float64(total)
		c.Overlap = overlap(slices.Collect(maps.Values(extents)), v.space.Extent)
	}
	return c
}

func overlap(boxes []schemas.Box, all schemas.Box) float64 {
	// Areas are shares of all's, so that none overflows.
	share := func(low, high, least, most float64) float64 {
		if high/2 <= low/2 {
			return 0
		}
		return (high/2 - low/2) / (most/2 - least/2)
	}
	common := func(a, b schemas.Box) float64 {
		return share(max(a.MinX, b.MinX), min(a.MaxX, b.MaxX), all.MinX, all.MaxX) *
			share(max(a.MinY, b.MinY), min(a.MaxY, b.MaxY), all.MinY, all.MaxY)
	}
	slices.SortFunc(boxes, func(a, b schemas.Box) int { return cmp.Or(cmp.Compare(a.MinX, b.MinX), cmp.Compare(a.MinY, b.MinY)) })
	var shared, total float64
	for i, a := range boxes {
		total += common(a, a)
		for j := i + 1; j < len(boxes) && boxes[j].MinX < a.MaxX; j++ {
			shared += common(a, boxes[j])
		}
	}
	if total == 0 {
		return 0
	}
	return shared / total
}
