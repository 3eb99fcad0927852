package report

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// StatusJSON writes s for programs.
func StatusJSON(w io.Writer, s *index.Status) error {
	return writeJSON(w, s, jsontext.WithIndent("  "))
}

// StatusText writes s for people.
func StatusText(w io.Writer, s *index.Status) error {
	var out bytes.Buffer
	for _, rows := range [][][]string{summary(s), columnTable(s), counterTable(s), partitionTable(s), historyTable(s)} {
		if len(rows) < 2 {
			continue // a heading alone
		}
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			for i := range row {
				row[i] = printable(row[i], ' ')
			}
			fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
		}
		fmt.Fprintln(table) // which also flushes it
	}
	_, err := w.Write(bytes.TrimSuffix(out.Bytes(), []byte("\n")))
	return err
}

func size(n int64) string { return humanize.IBytes(uint64(n)) }

func summary(s *index.Status) [][]string {
	rows := [][]string{
		{"index", s.Location},
		{"version", fmt.Sprintf("%d, committed %s", s.Version, s.Time.Format(time.RFC3339))},
		{"rows", humanize.Comma(s.Rows)},
		{"rejects", humanize.Comma(s.Rejects)},
		{"size", size(s.Bytes) + " in " + number.Count(s.Segments, "segment")},
		{"retired", size(s.RetiredBytes) + " in " + number.Count(s.RetiredFiles, "file")},
	}
	if e := s.Extent; e != nil {
		rows = append(rows, []string{"extent", strings.Join([]string{edge(e.MinX, -1), edge(e.MinY, -1), edge(e.MaxX, 1), edge(e.MaxY, 1)}, ",")})
	}
	rows = append(rows, []string{"CRS", crsName(s.CRS)})
	if c := s.Cells; c.Used > 0 {
		rows = append(rows,
			[]string{"cells", fmt.Sprintf("%d of %d in use, from %s to %s, median %s", c.Used, c.Count, size(c.MinBytes), size(c.MaxBytes), size(c.MedianBytes))},
			[]string{"balance", fmt.Sprintf("the largest cell is %.2f times the mean", c.Balance)},
			[]string{"overlap", fmt.Sprintf("%.1f%% of the cells' area", 100*c.Overlap)})
	}
	if s.Built {
		return append(rows, []string{"source", "files"})
	}
	rows = append(rows, []string{"source", fmt.Sprintf("topic %s: %s, %s", s.Topic, number.Count(s.Records, "record"), number.Count(s.Tombstones, "tombstone"))})
	rows = append(rows, []string{"topics, groups", "shapeloom-" + s.ID + "-*"})
	if s.Lag != nil {
		rows = append(rows, []string{"lag", number.Count(*s.Lag, "offset")})
	}
	return rows
}

// edge prints an edge of an extent with a float32's digits, rounded outward, so that the
// extent can be pasted as a window.
func edge(f float64, outward float32) string {
	if float64(float32(f)) != f {
		return schemas.FloatValue(f).String() // beyond float32's range
	}
	short := string(jsontext.AppendFloat(nil, f, 32))
	if read, _ := strconv.ParseFloat(short, 64); (read-f)*float64(outward) < 0 {
		return string(jsontext.AppendFloat(nil, float64(math.Nextafter32(float32(f), outward*math.MaxFloat32)), 32))
	}
	return short
}

func crsName(c schemas.CRS) string {
	var described struct {
		Name string `json:"name"`
	}
	switch {
	case c == schemas.Undeclared:
		return "not yet known"
	case c == schemas.LonLat:
		return string(c) + " (longitude, latitude)"
	case json.Unmarshal([]byte(c), &described) == nil:
		return described.Name + " (PROJJSON: see --json)"
	default:
		return string(c)
	}
}

func columnTable(s *index.Status) [][]string {
	rows := [][]string{{"COLUMN", "TYPE"}}
	for _, c := range s.Columns {
		if c.Field != c.Name {
			c.Name += fmt.Sprintf(" (%q in the input)", c.Field)
		}
		row := []string{c.Name, c.Type.String()}
		if n := s.Missed[c.Field]; n > 0 {
			row = append(row, number.Count(n, "value")+" of another type in _extra")
		}
		rows = append(rows, row)
	}
	if s.RareValues > 0 {
		rows = append(rows, []string{"_extra", "json", number.Count(s.RareValues, "value") + " of rare fields"})
	}
	return rows
}

func counterTable(s *index.Status) [][]string {
	rows := [][]string{{"COUNTER", "VALUE"}}
	for _, name := range slices.Sorted(maps.Keys(s.Counters)) {
		rows = append(rows, []string{name, humanize.Comma(s.Counters[name])})
	}
	return rows
}

func partitionTable(s *index.Status) [][]string {
	if s.Built {
		return nil // its topic was the build's own
	}
	rows := [][]string{{"PARTITION", "OFFSETS", ""}}
	for _, p := range s.Partitions {
		offsets, lag := p.String(), ""
		for _, gap := range p.Gaps {
			offsets += " without " + gap.String()
		}
		if p.Lag != nil {
			rows[0][2], lag = "LAG", humanize.Comma(*p.Lag)
		}
		rows = append(rows, []string{fmt.Sprint(p.Partition), offsets, lag})
	}
	return rows
}

func historyTable(s *index.Status) [][]string {
	rows := [][]string{{"VERSION", "COMMITTED", "OPERATION", "NEW ROWS", "SEGMENTS"}}
	for _, h := range s.History {
		rows = append(rows, []string{
			fmt.Sprint(h.Version), h.Time.UTC().Format(time.RFC3339), h.Operation,
			humanize.Comma(h.NewRows), fmt.Sprintf("+%d -%d", h.Added, h.Removed),
		})
	}
	return rows
}
