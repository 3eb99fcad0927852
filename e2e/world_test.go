package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/render/report"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// giveUp only turns a hang into a failure. No test waits it out.
const giveUp = 3 * time.Minute

// storeVariable, if set, names a place for indexes in place of temporary folders.
const storeVariable = "SHAPELOOM_TEST_STORE"

// world is a source topic and an index.
type world struct {
	*testing.T
	ctx     context.Context
	brokers []string
	topic   string
	index   string
	client  *kgo.Client
	admin   *kadm.Client
	random  *rand.Rand
	sent    int
	// partitions is how many the topic has.
	partitions int
	// source has every committed record seen, also those that Kafka has since deleted.
	source map[place]*kgo.Record
}

type place struct {
	partition int32
	offset    schemas.Offset
}

func newWorld(t *testing.T, partitions int) *world {
	t.Parallel()
	return newWorldOn(t, testkafka.Brokers(t), partitions, nil)
}

func newWorldOn(t *testing.T, brokers []string, partitions int, configs map[string]string) *world {
	ctx, cancel := context.WithTimeout(t.Context(), giveUp)
	t.Cleanup(cancel)
	w := &world{
		T: t, ctx: ctx, brokers: brokers, topic: testkafka.Topic(t, brokers, partitions, configs), index: newIndex(t),
		random: rand.New(rand.NewPCG(1, 2)), partitions: partitions, source: map[place]*kgo.Record{},
	}
	w.connect()
	return w
}

func (w *world) connect() {
	w.client = w.newClient()
	w.admin = kadm.NewClient(w.client)
}

func newIndex(t *testing.T) string {
	if prefix := os.Getenv(storeVariable); prefix != "" {
		return prefix + "/" + manifest.NewID()
	}
	return filepath.Join(t.TempDir(), "index")
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) mustFail(err error, words ...string) {
	w.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			w.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

func (w *world) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(w.brokers...), kgo.DefaultProduceTopic(w.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0), kgo.FetchMaxWait(100*time.Millisecond))...)
	w.must(err)
	w.Cleanup(client.Close)
	return client
}

// options make every kind of upkeep happen within a few hundred rows.
func (w *world) options() shapeloom.Options {
	return shapeloom.Options{
		Index: w.index, Brokers: w.brokers, Topic: w.topic, CellSize: 16 << 10, ShufflePartitions: 3,
		Interval: 20 * time.Millisecond, SessionTimeout: 2 * time.Second, Deadline: 10 * time.Second,
		Log: slog.New(slog.NewTextHandler(w.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// feature returns a record with a new number, in a partition.
func (w *world) feature(partition int) *kgo.Record {
	x, y := w.random.Float64()*300-150, w.random.Float64()*140-70
	geometry := fmt.Sprintf(`{"type":"Point","coordinates":[%v,%v]}`, x, y)
	switch w.sent % 10 {
	case 3:
		geometry = fmt.Sprintf(`{"type":"LineString","coordinates":[[%v,%v],[%v,%v]]}`, x, y, x+9, y-4)
	case 7:
		geometry = "null"
	}
	return w.record(partition, geometry)
}

func (w *world) record(partition int, geometry string) *kgo.Record {
	w.sent++
	return &kgo.Record{
		Partition: int32(partition), Key: fmt.Appendf(nil, "key%d", w.sent),
		Value: fmt.Appendf(nil, `{"type":"Feature","geometry":%s,"properties":{"n":%d}}`, geometry, w.sent),
	}
}

func (w *world) produce(records ...*kgo.Record) {
	w.Helper()
	w.must(w.client.ProduceSync(w.ctx, records...).FirstErr())
}

// send publishes n records over all partitions, a few of them garbage or tombstones.
func (w *world) send(n int) {
	w.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = w.feature(i % w.partitions)
		switch i % 50 {
		case 20:
			records[i].Value = fmt.Appendf(nil, "garbage %d", w.sent)
		case 40:
			records[i].Value = nil
		}
	}
	w.produce(records...)
}

// through returns the world as a process sees it whose store is wrapped.
func (w *world) through(wrap func(store.Store) store.Store) *world {
	view := *w
	view.ctx = store.WithWrapper(w.ctx, wrap)
	return &view
}

// process is one call of shapeloom.Run.
type process struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (w *world) start(options shapeloom.Options) *process {
	ctx, cancel := context.WithCancel(w.ctx)
	p := &process{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_, p.err = shapeloom.Run(ctx, options)
	}()
	w.Cleanup(func() { _ = p.stop() })
	return p
}

func (p *process) wait() error {
	<-p.done
	return p.err
}

func (p *process) stop() error {
	p.cancel()
	return p.wait()
}

func (w *world) catchUp(options shapeloom.Options) (shapeloom.Result, error) {
	options.UntilCaughtUp = true
	return shapeloom.Run(w.ctx, options)
}

func (w *world) mustCatchUp(options shapeloom.Options) shapeloom.Result {
	w.Helper()
	result, err := w.catchUp(options)
	w.must(err)
	return result
}

func (w *world) store() store.Store {
	st, err := store.Open(w.ctx, w.index)
	w.must(err)
	return st
}

func (w *world) head() *table.Snapshot {
	w.Helper()
	head, err := table.Load(w.ctx, w.store())
	w.must(err)
	return head
}

// until polls, since other processes' work shows only in the store and in Kafka.
func (w *world) until(what string, met func() bool) {
	w.Helper()
	for !met() {
		select {
		case <-w.ctx.Done():
			w.Fatal("gave up waiting until " + what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (w *world) awaits(what string, event <-chan struct{}) {
	w.Helper()
	select {
	case <-event:
	case <-w.ctx.Done():
		w.Fatal("gave up waiting until " + what)
	}
}

func (w *world) stable() (starts, ends kadm.ListedOffsets) {
	w.Helper()
	w.until("the topic's offsets are listed", func() bool {
		var early, late error
		starts, early = w.admin.ListStartOffsets(w.ctx, w.topic)
		ends, late = w.admin.ListCommittedOffsets(w.ctx, w.topic)
		return errors.Join(early, late, starts.Error(), ends.Error()) == nil && len(ends[w.topic]) == w.partitions
	})
	return starts, ends
}

// caughtUp waits until the index has read all that is stable in the topic.
func (w *world) caughtUp() {
	w.Helper()
	_, ends := w.stable()
	st := w.store()
	w.until("the index has caught up", func() bool {
		head, err := table.Load(w.ctx, st)
		met := err == nil
		ends.Each(func(end kadm.ListedOffset) {
			met = met && (end.Offset == 0 || int(end.Partition) < len(head.State.Sources) && int64(head.State.Sources[end.Partition].End) >= end.Offset)
		})
		return met
	})
}

// remember reads the topic with an ordinary read-committed consumer.
func (w *world) remember() {
	w.Helper()
	starts, ends := w.stable()
	open := map[int32]kgo.Offset{}
	for p, end := range ends[w.topic] {
		if starts[w.topic][p].Offset < end.Offset {
			open[p] = kgo.NewOffset().AtStart()
		}
	}
	consumer := w.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{w.topic: open}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer consumer.Close()
	for last := len(open); last > 0; {
		fetches := consumer.PollFetches(w.ctx)
		w.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				w.source[place{record.Partition, schemas.Offset(record.Offset)}] = record
			}
			if record.Offset == ends[w.topic][record.Partition].Offset-1 {
				last--
			}
		}
	}
}

// check demands that the index holds the whole topic. Nothing may be writing to it.
func (w *world) check() {
	w.Helper()
	w.checkRanges(func(place) bool { return true })
}

// checkRanges demands that the index holds exactly the source records that are wanted.
func (w *world) checkRanges(wanted func(place) bool) {
	w.Helper()
	w.remember()
	rows, rejects := w.rows(), w.rejects()
	var tombstones int64
	for at, record := range w.source {
		switch {
		case !wanted(at):
		case record.Value == nil:
			tombstones++
		case !json.Valid(record.Value):
			if rejects[at] != string(record.Value) {
				w.Fatalf("%v: reject %q, want %q", at, rejects[at], record.Value)
			}
			delete(rejects, at)
		default:
			w.must(compare(rows[at], record))
			delete(rows, at)
		}
	}
	if counted := w.head().State.Tombstones; len(rows)+len(rejects) > 0 || counted != tombstones {
		w.Fatalf("%d rows and %d rejects too many; %d tombstones, want %d", len(rows), len(rejects), counted, tombstones)
	}
	w.verify()
}

func (w *world) verify() {
	w.Helper()
	if found, err := w.inspect().Verify(w.ctx); err != nil {
		w.Fatal(err, found.Faults)
	}
}

func (w *world) inspect() *index.Index {
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	return x
}

func compare(row *index.Row, record *kgo.Record) error {
	var feature struct {
		Geometry   json.RawMessage
		Properties struct{ N json.Number }
	}
	err := json.Unmarshal(record.Value, &feature)
	var want []byte
	if err == nil && string(feature.Geometry) != "null" {
		var g geom.Geometry
		g, err = geom.UnmarshalGeoJSON(feature.Geometry, geom.NoValidate{})
		want = g.AsBinary()
	}
	if err != nil || row == nil || string(row.Geometry) != string(want) || row.Attribute("n").String() != feature.Properties.N.String() ||
		string(row.Key) != string(record.Key) || row.Timestamp != record.Timestamp.UnixMilli() {
		return errors.Join(err, fmt.Errorf("partition %d, offset %d: %.200s gave the row %.300s", record.Partition, record.Offset, record.Value, fmt.Sprint(row)))
	}
	return nil
}

func (w *world) rows() map[place]*index.Row {
	w.Helper()
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	rows := map[place]*index.Row{}
	for row, err := range x.Rows(w.ctx, index.Query{}) {
		w.must(err)
		at := place{row.Partition, row.Offset}
		if rows[at] != nil {
			w.Fatalf("%v is in the index twice", at)
		}
		rows[at] = row
	}
	return rows
}

func (w *world) rejects() map[place]string {
	w.Helper()
	var lines strings.Builder
	w.must(report.Rejects(&lines, w.inspect().Rejects(w.ctx)))
	rejects := map[place]string{}
	for decoder := json.NewDecoder(strings.NewReader(lines.String())); ; {
		var reject struct {
			Partition int32
			Offset    schemas.Offset
			Data      string
		}
		err := decoder.Decode(&reject)
		if errors.Is(err, io.EOF) {
			return rejects
		}
		w.must(err)
		at := place{reject.Partition, reject.Offset}
		if _, twice := rejects[at]; twice {
			w.Fatalf("%v is rejected twice", at)
		}
		rejects[at] = reject.Data
	}
}

// sweep returns how many cases a long test runs: all of them only where the full checks do.
func sweep(quick, full int) int {
	if testenv.Full() && !testing.Short() {
		return full
	}
	return quick
}
