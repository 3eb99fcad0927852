package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

const recentVersions = 5

// Status sums up one version. docs/inspect.md describes its JSON.
type Status struct {
	Location   string           `json:"location"`
	ID         string           `json:"id"`
	Version    schemas.Version  `json:"version"`
	Time       time.Time        `json:"time"`
	Rows       int64            `json:"rows"`
	Rejects    int64            `json:"rejects"`
	Records    int64            `json:"records"`
	Tombstones int64            `json:"tombstones"`
	Segments   int              `json:"segments"`
	Bytes      int64            `json:"bytes"`
	Extent     *schemas.Box     `json:"extent"`
	CRS        schemas.CRS      `json:"crs"`
	Columns    []Column         `json:"columns"`
	Cells      Cells            `json:"cells"`
	Counters   map[string]int64 `json:"counters"`
	Topic      string           `json:"topic"`
	TopicID    string           `json:"topicId"`
	Built      bool             `json:"built"`
	Partitions []Partition      `json:"partitions"`
	Lag        *int64           `json:"lag,omitzero"`
	History    []table.Summary  `json:"history"`
}

// Column is an attribute's column, and its name in the input.
type Column struct {
	Name  string       `json:"name"`
	Field string       `json:"field"`
	Type  schemas.Kind `json:"type"`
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

// Status sums up x from its log alone.
func (x Index) Status(ctx context.Context) (*Status, error) {
	s := &Status{
		Location: x.Store.Location(""), Version: x.Version, Time: x.Time.UTC(), CRS: x.State.CRS,
		Records: x.State.Records, Tombstones: x.State.Tombstones, Counters: x.State.Counters,
		ID: x.Settings.ID, Segments: len(x.Segments), Cells: x.cells(), Topic: x.Settings.Topic, TopicID: x.Settings.TopicID, Built: x.Settings.Built,
	}
	s.Rows, s.Bytes = sum(x.Segments)
	s.Rejects, _ = sum(x.Rejects)
	if extent := x.extent(); !extent.IsEmpty() {
		s.Extent = &extent
	}
	for _, c := range x.State.Columns {
		s.Columns = append(s.Columns, Column{c.Name, c.Field, c.Type})
	}
	for i, source := range x.State.Sources {
		s.Partitions = append(s.Partitions, Partition{Partition: i, Range: source.Range, Gaps: source.Gaps})
	}
	history, err := table.History(ctx, x.Store, recentVersions)
	s.History = slices.DeleteFunc(history, func(h table.Summary) bool { return h.Version > x.Version })
	return s, err
}

func sum(segments []manifest.Segment) (rows, bytes int64) {
	for _, s := range segments {
		rows, bytes = rows+s.Rows, bytes+s.Bytes
	}
	return rows, bytes
}

// MeasureLag compares s with what its source topic holds now.
func (s *Status) MeasureLag(ctx context.Context, cluster kafka.Config) error {
	if err := cluster.Check(ctx); err != nil {
		return err
	}
	client, err := cluster.Connect("status")
	if err != nil {
		return err
	}
	defer client.Close()
	topic, err := client.Topic(ctx, s.Topic)
	if err != nil {
		return err
	}
	if topic.ID != s.TopicID {
		return fmt.Errorf("topic %s has the id %s, not %s: it was made anew, or this is another cluster", s.Topic, topic.ID, s.TopicID)
	}
	held, err := client.Offsets(ctx, topic)
	if err == nil {
		s.setLag(held)
	}
	return err
}

func (s *Status) setLag(held []schemas.Range) {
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

func (x Index) cells() Cells {
	bytes, extents, total := map[manifest.CellID]int64{}, map[manifest.CellID]schemas.Box{}, int64(0)
	for _, s := range x.Segments {
		if s.Extent.IsEmpty() {
			continue
		}
		if extent, ok := extents[s.Cell]; ok {
			s.Extent = s.Extent.Union(extent)
		}
		extents[s.Cell], total = s.Extent, total+s.Bytes
		bytes[s.Cell] += s.Bytes
	}
	c := Cells{Count: len(x.Layout.Cells), Used: len(bytes)}
	if total > 0 {
		sizes := slices.Sorted(maps.Values(bytes))
		c.MinBytes, c.MedianBytes, c.MaxBytes = sizes[0], sizes[c.Used/2], sizes[c.Used-1]
		c.Balance = float64(c.MaxBytes) * float64(c.Used) / float64(total)
		c.Overlap = overlap(slices.Collect(maps.Values(extents)), x.extent())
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
