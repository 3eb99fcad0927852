package index

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// verify returns all that Verify found, as text.
func (f *history) verify() (string, error) {
	var found Verification
	x, err := Open(f.t.Context(), f.folder)
	if err == nil {
		found, err = x.Verify(f.t.Context())
	}
	return fmt.Sprintf("%+v %v", found, err), err
}

// answer returns a query's rows as sorted text, and its count.
func (f *history) answer(q Query) (rows []string, err error) {
	x, err := Open(f.t.Context(), f.folder)
	if err != nil {
		return nil, err
	}
	defer x.Close()
	for row, err := range x.Rows(f.t.Context(), q) {
		if err != nil {
			return nil, err
		}
		rows = append(rows, fmt.Sprintf("%x %v %v", row.Geometry, row.Attributes, row.Origin))
	}
	slices.Sort(rows)
	count, err := x.Count(f.t.Context(), q)
	return append(rows, fmt.Sprint(count)), err
}

func (f *history) edit(name string, change func([]byte) []byte) {
	if err := os.WriteFile(f.path(name), change(must(os.ReadFile(f.path(name)))), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *history) remove(name string) {
	if err := os.Remove(f.path(name)); err != nil {
		f.t.Fatal(err)
	}
}

func logName(version int) string { return fmt.Sprintf("_delta_log/%020d.json", version) }

// flip returns damage to the first segment, at a place that parquet-go's own reader finds.
func flip(find func(*parquet.File) int64) func(*history) {
	return func(f *history) {
		f.edit(f.Segments[0].Path, func(b []byte) []byte {
			b[find(must(parquet.OpenFile(bytes.NewReader(b), int64(len(b)))))] ^= 2
			return b
		})
	}
}

func replace(name, pattern, with string) func(*history) {
	return func(f *history) {
		f.edit(name, func(b []byte) []byte { return regexp.MustCompile(pattern).ReplaceAll(b, []byte(with)) })
	}
}

func TestCorruptions(t *testing.T) {
	const geometry, xmin, name = 0, 1, 6
	chunk := func(p *parquet.File, column int) *format.ColumnChunk {
		return &p.Metadata().RowGroups[0].Columns[column]
	}
	queries := []Query{
		{},
		{Window: &schemas.Box{MinX: -178, MinY: 3, MaxX: -174, MaxY: 30}},
		{Window: &schemas.Box{MinX: 172, MinY: 3, MaxX: 174, MaxY: 30}},
		{Nearest: &Point{X: -175.1, Y: 20.3}, Limit: 5},
	}
	for _, test := range []struct {
		name   string
		damage func(*history)
		want   string
	}{
		{"magic", flip(func(*parquet.File) int64 { return 1 }), "the file does not match its checksum"},
		{"page header", flip(func(p *parquet.File) int64 { return chunk(p, geometry).MetaData.DataPageOffset + 4 }), `column "geometry": the page header is damaged`},
		{"geometry", flip(func(p *parquet.File) int64 { return chunk(p, geometry).MetaData.DataPageOffset + 99 }), `column "geometry": the page does not match its checksum`},
		{"bbox", flip(func(p *parquet.File) int64 { return chunk(p, xmin).MetaData.DataPageOffset + 40 }), `column "bbox.xmin": the page does not match its checksum`},
		{"dictionary", flip(func(p *parquet.File) int64 { return chunk(p, name).MetaData.DataPageOffset - 1 }), `column "na\x1bme": the page does not match its checksum`},
		{"column index", flip(func(p *parquet.File) int64 { return chunk(p, xmin).ColumnIndexOffset + 10 }), "the page index and footer do not match their checksum"},
		{"offset index", flip(func(p *parquet.File) int64 { return chunk(p, geometry).OffsetIndexOffset + 3 }), "the page index and footer do not match their checksum"},
		{"footer", flip(func(p *parquet.File) int64 { return p.Size() - 700 }), "the page index and footer do not match their checksum"},
		{"footer length", flip(func(p *parquet.File) int64 { return p.Size() - 5 }), "the page index and footer do not match their checksum"},
		{"truncated segment", func(f *history) { f.edit(f.Segments[0].Path, func(b []byte) []byte { return b[:len(b)/2] }) }, "the file is truncated"},
		{"swapped segment", func(f *history) {
			f.edit(f.Segments[1].Path, func([]byte) []byte { return must(os.ReadFile(f.path(f.Segments[0].Path))) })
		}, "the page index and footer do not match their checksum"},
		{"missing segment", func(f *history) { f.remove(f.Segments[0].Path) }, ".parquet is missing"},
		{"missing rejects", func(f *history) { f.remove(f.Rejects[0].Path) }, "segment _rejects/v2-rejects-"},
		{"log gap", func(f *history) { f.remove(logName(2)) }, "00002.json is missing"},
		{"truncated commit", func(f *history) { f.edit(logName(1), func(b []byte) []byte { return b[:len(b)/2] }) }, "00001.json"},
		{"altered commit", replace(logName(1), `-179`, `-171`), "corrupt"},
		{"newer format", replace(logName(0), `(?i)(format(Version)?\\?":\\?"?)1`, `${1}2`), "upgrade"},
		{"stale master", replace(table.MasterName, `.*v3-.*\n`, ""), table.MasterName},
		{"missing master", func(f *history) { f.remove(table.MasterName) }, table.MasterName},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newHistory(t)
			var right [][]string
			for _, q := range queries {
				right = append(right, must(f.answer(q)))
			}
			test.damage(f)
			if out, err := f.verify(); err == nil || !strings.Contains(out, test.want) {
				t.Errorf("verify printed %q, without %q", out, test.want)
			}
			for i, q := range queries {
				if got, err := f.answer(q); err == nil && !slices.Equal(got, right[i]) {
					t.Errorf("query %d gave %d wrong rows", i, len(got))
				}
			}
		})
	}
}

func TestBrokenPromises(t *testing.T) {
	later := func(row int32) []schemas.Row {
		rows := points(4010, 4011, -179)
		rows[0].Row = row
		return rows
	}
	for _, test := range []struct {
		rows []schemas.Row
		edit func(*manifest.State)
		want string
	}{
		{later(0), nil, "Version:4 Rows:4009 Rejects:2 Segments:6"},
		{points(3500, 3501, -179), nil, "1 row stored more than once, such as partition 0 offset 3500 row 0"},
		{points(4002, 4003, -179), nil, "1 row stored more than once, such as partition 0 offset 4002 row 0"},
		{later(1), nil, "at least 1 row missing from records whose later rows are there, such as partition 0 offset 4010 row 0"},
		{points(4011, 4013, -179), nil, "has 2 rows outside the version's offsets, such as partition 0 offset 4011 row 0"},
		{later(0), func(s *manifest.State) {
			s.Records, s.Sources[0].Gaps = 4010, []schemas.Range{{Start: 4010, End: 4011}}
		}, "has 1 row outside the version's offsets"},
		{later(0), func(s *manifest.State) { s.Tombstones = 1 }, "the rows come from 4,011 records, and the log counts 4010 beside tombstones"},
		{later(0), func(s *manifest.State) { s.Records++ }, "the log counts 4,012 records in only 4,011 offsets"},
	} {
		f := newHistory(t)
		f.commit(4011, test.edit, f.write(1, test.rows))
		if out, err := f.verify(); !strings.Contains(out, test.want) || errors.Is(err, ErrFaults) == strings.HasPrefix(test.want, "Version") {
			t.Errorf("verify printed %q, without %q", out, test.want)
		}
	}
}

func TestCensusWithinItsLimit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var places []place
	var records, repeated, missing int64
	for offset := range schemas.Offset(5000) {
		rows := 1 + rng.Int32N(1<<rng.IntN(9))
		lost := rng.Int32N(20 * rows)
		for row := range rows {
			p := place{3 * offset, int32(offset % 3), row}
			switch {
			case row == lost && row > 0 && row < rows-1:
				missing++
			case rng.IntN(1000) == 0:
				places, repeated = append(places, p, p, p), repeated+1
			default:
				places = append(places, p)
			}
		}
		records++
	}
	rng.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	for _, limit := range []int{maxTiles, 5000} {
		c, passes := newCensus(limit), 0
		for done := false; !done; done = c.finishPass() {
			c.add(places)
			if len(c.tiles) > limit {
				t.Errorf("%d tiles, over the limit of %d", len(c.tiles), limit)
			}
			passes++
		}
		if c.records != records || c.repeated.count != repeated || c.missing.count != missing || (passes == 1) != (limit == maxTiles) {
			t.Errorf("%d passes found %d records, %d repeated and %d missing; want %d, %d and %d",
				passes, c.records, c.repeated.count, c.missing.count, records, repeated, missing)
		}
	}
}
