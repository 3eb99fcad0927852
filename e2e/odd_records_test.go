package e2e

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func ping(i int) *kgo.Record {
	x, y := scattered(i)
	return &kgo.Record{Key: fmt.Append(nil, "good", i), Value: fmt.Appendf(nil,
		`{"lon":%v,"lat":%v,"n":%d,"speed":%v,"at":%d,"day":"2026-01-%02d","note":null}`, x, y, i, float64(i)/4, 1_700_000_000+i, 1+i%28)}
}

func pings(from, to int) (records []*kgo.Record) {
	for i := from; i < to; i++ {
		records = append(records, ping(i))
	}
	return records
}

// oddRecords are those that a first record could spoil an index with.
func oddRecords() map[string]kgo.Record {
	at := func(fields string) kgo.Record {
		return kgo.Record{Value: []byte(`{"lon":1,"lat":2,` + fields + `}`)}
	}
	var own []string
	for i := range 2000 {
		own = append(own, fmt.Sprintf(`"own%d":%d`, i, i))
	}
	const point = `{"type":"Feature","geometry":{"type":"Point","coordinates":[1,2]},"properties":{"own":1}}`
	return map[string]kgo.Record{
		"junk":                {Value: []byte("hello")},
		"swapped":             {Value: []byte(`{"lon":37.8,"lat":-122.4}`)},
		"another CRS":         {Value: []byte(`{"geometry":"SRID=3857;POINT(500000 600000)"}`)},
		"text speed":          at(`"speed":"n/a"`),
		"text time":           at(`"at":"2026-01-01T00:00:00Z"`),
		"object":              at(`"n":{"a":1},"day":5`),
		"own fields":          at(strings.Join(own, ",")),
		"awkward names":       at(`"a\u0000b":1,"__filename":"x","Speed":true`),
		"year 0":              at(`"day":"0000-01-01"`),
		"whole float":         at(`"n":1.0`),
		"fraction":            at(`"n":1.5`),
		"schema id":           {Value: []byte("\x00\xff\xff\xff\xff{}")},
		"many in another CRS": {Value: []byte(`[` + strings.Repeat(`{"geometry":"SRID=3857;POINT(500000 600000)"},`, 2500) + `{"lon":1,"lat":2}]`)},
		"many odd shapes":     {Value: []byte(`[` + strings.Repeat(`{"lon":1,"lat":2,"speed":"n/a","n":0.5,"own":1},`, 2500) + `{"lon":1,"lat":2}]`)},
		"a repeated key":      {Key: make([]byte, 200_000), Value: []byte(`{"type":"FeatureCollection","features":[` + strings.Repeat(point+",", 5000) + point + `]}`)},
	}
}

func (w *world) jsonOptions() shapeloom.Options {
	options := w.options()
	options.Format.Name, options.CellSize, options.Log = "json", 64<<10, slog.New(slog.DiscardHandler)
	return options
}

// inPlans has a deployment take each batch as a plan of its own.
func (w *world) inPlans(options shapeloom.Options, batches ...[]*kgo.Record) {
	w.Helper()
	p := w.start(options)
	for _, batch := range batches {
		w.produce(batch...)
		w.caughtUp()
	}
	w.settled()
	w.must(p.stop())
	w.verify()
}

// good describes the index as far as the good records go: its CRS, its columns and their rows.
func (w *world) good() []string {
	w.Helper()
	state := w.head().State
	var lines []string
	for _, c := range state.Columns {
		lines = append(lines, fmt.Sprint(state.CRS, c))
	}
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	for row, err := range x.Rows(w.ctx, index.Query{}) {
		if w.must(err); strings.HasPrefix(string(row.Key), "good") {
			line := fmt.Sprintf("%s %x", row.Key, row.Geometry)
			for _, a := range slices.SortedFunc(slices.Values(row.Attributes), func(a, b schemas.Attribute) int { return cmp.Compare(a.Name, b.Name) }) {
				line += fmt.Sprint(" ", a.Name, ":", a.Value.Kind(), "=", a.Value)
			}
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func (w *world) mustHave(want []string) {
	w.Helper()
	got := w.good()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			w.Fatalf("%d lines, want %d; from line %d:\n got %.300q\nwant %.300q", len(got), len(want), i, got[i:min(i+2, len(got))], want[i:min(i+2, len(want))])
		}
	}
}

func TestOneOddRecordSpoilsNothing(t *testing.T) {
	clean := newWorld(t, 1)
	clean.inPlans(clean.jsonOptions(), pings(0, 2000))
	want := clean.good()
	indexes := []string{clean.index}
	for name, odd := range oddRecords() {
		w := newWorldOn(t, clean.brokers, 1, nil)
		t.Log(name)
		w.inPlans(w.jsonOptions(), []*kgo.Record{&odd}, pings(0, 2000))
		w.mustHave(want)
		if accounted := w.head().State.Records; accounted != 2001 {
			t.Errorf("%s: %d records", name, accounted)
		}
		indexes = append(indexes, w.index)
	}
	t.Run("for outside readers", func(t *testing.T) {
		if os.Getenv(storeVariable) != "" {
			t.Skip("the script reads folders")
		}
		testenv.Python(t, "testdata/same_rows.py", indexes...)
	})
}

func TestGoodRowsAreTheSameAtAnyPlanBoundaries(t *testing.T) {
	clean := newWorld(t, 1)
	clean.inPlans(clean.jsonOptions(), pings(0, 400))
	want, odd := clean.good(), oddRecords()
	for seed := range uint64(sweep(6, 40)) {
		random := rand.New(rand.NewPCG(seed, 13))
		records, names := pings(0, 400), slices.Sorted(maps.Keys(odd))
		// Early places matter most: there the odd records are still the many.
		early := func() int {
			return random.IntN(1 + random.IntN(1+random.IntN([]int{12, len(records)}[random.IntN(2)])))
		}
		for range 1 + random.IntN(12) {
			records = slices.Insert(records, early(), new(odd[names[random.IntN(len(names))]]))
		}
		w := newWorldOn(t, clean.brokers, 2, nil)
		var batches [][]*kgo.Record
		for _, record := range records {
			record.Partition = random.Int32N(2)
		}
		for range random.IntN(10) {
			n := min(1+early()/4, len(records)-1)
			batches, records = append(batches, records[:n]), records[n:]
		}
		t.Log("seed", seed)
		w.inPlans(w.jsonOptions(), append(batches, records)...)
		w.mustHave(want)
	}
}

// logged is a log that a test can search.
type logged struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logged) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logged) count(words string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), words)
}

func (l *logged) warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (w *world) gauge(registry *prometheus.Registry, name string) (sum float64) {
	families, err := registry.Gather()
	w.must(err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name {
				sum += metric.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func TestALargeIndexChangesItsColumnsOnlyForCommonValues(t *testing.T) {
	w := newWorld(t, 1)
	var log logged
	options, metrics := w.jsonOptions(), prometheus.NewRegistry()
	options.CellSize, options.Log, options.Metrics = 1<<20, log.warnings(), metrics
	p := w.start(options)
	send := func(n int, fields string) {
		records := make([]*kgo.Record, n)
		for i := range records {
			records[i] = &kgo.Record{Value: []byte(`{"lon":1,"lat":2,` + fields + `}`)}
		}
		w.produce(records...)
		w.caughtUp()
	}
	w.produce(pings(0, 10_000)...)
	w.caughtUp()
	before := w.head()
	for _, fields := range []string{`"n":1.0`, `"n":1.5`, `"n":"n/a","late":"x"`} {
		send(1, fields)
	}
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	status, err := x.Status(w.ctx)
	w.must(err)
	after := w.head()
	if !slices.Equal(after.State.Columns, before.State.Columns) || after.Segments[0].Path != before.Segments[0].Path || status.Missed["n"] != 2 || status.RareValues != 1 {
		t.Errorf("three odd records gave %+v, and the segments %v", status, after.Segments)
	}
	w.until("the metric shows them", func() bool { return w.gauge(metrics, "shapeloom_missed_values") == 3 })
	if n := log.count("is int but for"); n != 1 {
		t.Errorf("%d warnings", n)
	}

	send(60, `"n":2.5,"late":true`)
	send(60, `"n":2.5,"late":true`)
	w.must(p.stop())
	types := map[string]schemas.Kind{}
	for _, c := range w.head().State.Columns {
		types[c.Field] = c.Type
	}
	w.must(x.Refresh(w.ctx))
	status, err = x.Status(w.ctx)
	if w.must(err); types["n"] != schemas.Float || types["late"] != schemas.Bool || status.Missed["n"] != 1 || status.Missed["late"] != 1 || status.RareValues != 0 {
		t.Errorf("many gave %+v", status)
	}
	w.verify()
}

func TestAFeedThatIsWhollyRejectedIsNotReady(t *testing.T) {
	w := newWorld(t, 1)
	var log logged
	var ready atomic.Bool
	options := w.jsonOptions()
	options.Log, options.Ready = log.warnings(), ready.Store
	p := w.start(options)
	junk := func(n int) {
		for range n {
			w.produce(&kgo.Record{Value: []byte("hello")})
		}
		w.caughtUp()
	}
	w.until("it is ready", ready.Load)
	junk(1)
	w.until("it warns, and is not ready", func() bool { return !ready.Load() && log.count("no record could be read") == 1 })
	w.produce(ping(1))
	w.until("a row makes it ready", ready.Load)
	junk(10)
	w.until("a run of rejects makes it not ready", func() bool { return !ready.Load() })
	w.must(p.stop())
}

func TestJunkDoesNotAgeAnIndex(t *testing.T) {
	w := newWorld(t, 1)
	junk, odd := make([]*kgo.Record, 10_000), oddRecords()["another CRS"]
	for i := range junk {
		junk[i] = &kgo.Record{Value: []byte("hello")}
	}
	w.inPlans(w.jsonOptions(), junk, []*kgo.Record{&odd}, pings(0, 100))
	if rows, crs := len(w.rows()), w.head().State.CRS; rows != 100 || crs != schemas.LonLat {
		t.Errorf("%d rows in %s", rows, crs)
	}
}

func TestAnOddRecordThatHasExpiredIsOutvotedAndKept(t *testing.T) {
	clean := newWorld(t, 1)
	clean.inPlans(clean.jsonOptions(), pings(0, 100))
	for name, kept := range map[string]string{"text speed": "n/a", "swapped": "POINT (37.8 -122.4)", "another CRS": "POINT (500000 600000)"} {
		w, odd := newWorldOn(t, clean.brokers, 1, nil), oddRecords()[name]
		w.inPlans(w.jsonOptions(), []*kgo.Record{&odd})
		w.expire(0, 1)
		w.inPlans(w.jsonOptions(), pings(0, 1), pings(1, 100))
		w.mustHave(clean.good())
		if row := w.rows()[place{}]; !strings.Contains(w.rejects()[place{}], kept) && (row == nil || row.Attribute("speed").String() != kept) {
			t.Errorf("%s is lost: %v", name, w.rejects())
		}
	}
}

func TestResettlingDeletesNoRowThatCompactionTook(t *testing.T) {
	broker := startOwnBroker(t, t.TempDir())
	w := newWorldOn(t, broker.ListenAddrs(), 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "1"})
	odd := oddRecords()["text speed"]
	odd.Key = ping(1).Key
	w.inPlans(w.jsonOptions(), pings(0, 1), []*kgo.Record{&odd}, pings(1, 2), pings(2, 3))
	broker.Compact()
	w.inPlans(w.jsonOptions(), pings(3, 100))
	if rows := len(w.rows()); rows != 101 || !w.head().State.Settled {
		t.Errorf("%d rows, and %+v", rows, w.head().State)
	}
}

func TestDeclaredTypes(t *testing.T) {
	w := newWorld(t, 1)
	options := w.jsonOptions()
	options.Types = map[string]schemas.Kind{"n": schemas.Float}
	w.inPlans(options, pings(0, 100))
	options.Types = map[string]schemas.Kind{"at": schemas.Text}
	_, err := w.catchUp(options)
	w.mustFail(err, "declared types", "replay")
	_, err = w.replay(options, "0:50", "")
	w.must(err)
	for at, row := range w.rows() {
		if row.Attribute("n").Kind() != schemas.Float || string(row.Attribute("at").Data()) != fmt.Sprint(1_700_000_000+at.offset) {
			t.Fatalf("%v holds %v", at, row.Attributes)
		}
	}
}

func TestPlanSizeHoldsWhenRecordsGrow(t *testing.T) {
	w := newWorld(t, 2)
	options := w.options()
	options.PlanSize, options.CellSize = 200<<10, 1<<20
	w.send(1000)
	w.mustCatchUp(options)
	first := w.head().Version
	for i := range 200 {
		record := w.feature(i % 2)
		record.Key = make([]byte, 10<<10)
		w.produce(record)
	}
	w.mustCatchUp(options)
	var records int64
	for v := first; v <= w.head().Version; v++ {
		version, err := table.LoadVersion(w.ctx, w.store(), v)
		w.must(err)
		if taken := version.State.Records - records; v > first && taken > 27 {
			t.Errorf("version %d took %d records of 10 KiB", v, taken)
		}
		records = version.State.Records
	}
	w.check()
}
