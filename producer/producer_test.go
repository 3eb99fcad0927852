package producer_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newTopic starts a broker, and returns options that write to a topic of it.
func newTopic(t testing.TB, partitions int32, limit int) producer.Options {
	t.Helper()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1)))
	t.Cleanup(cluster.Close)
	admin := must(kadm.NewOptClient(kgo.SeedBrokers(cluster.ListenAddrs()...)))
	defer admin.Close()
	must(admin.CreateTopic(t.Context(), partitions, 1, map[string]*string{"max.message.bytes": new(strconv.Itoa(limit))}, "source"))
	return producer.Options{Brokers: cluster.ListenAddrs(), Topic: "source"}
}

// result is what a partitioner would make of a topic.
type result struct {
	records []*kgo.Record
	// shapes are written as WKT, then the CRS if there is one, then name=JSON for each attribute.
	shapes  []string
	rejects []schemas.Reject
}

func (r *result) Shape(s *schemas.Shape) error {
	text := []byte("null")
	if s.Geometry != nil {
		text = must(geometry.ToWKT(nil, s.Geometry))
	}
	if s.CRS != schemas.Undeclared {
		text = fmt.Appendf(text, " @%.20s", s.CRS)
	}
	for _, a := range s.Attributes {
		text = a.Value.AppendJSON(fmt.Appendf(text, " %s=", a.Name))
	}
	r.shapes = append(r.shapes, string(text))
	return nil
}

func (r *result) Reject(reject schemas.Reject) error {
	reject.Place, reject.Data = filepath.Base(reject.Place), bytes.Clone(reject.Data)
	r.rejects = append(r.rejects, reject)
	return nil
}

// run lets send use a Producer, and decodes what reached the topic.
func run(t testing.TB, o producer.Options, send func(context.Context, *producer.Producer) error) (*result, error) {
	t.Helper()
	p, err := producer.New(t.Context(), o)
	if err != nil {
		return nil, err
	}
	err = send(t.Context(), p)
	sent, closeErr := p.Close(t.Context())
	if err != nil {
		return nil, err
	}
	if closeErr != nil {
		return nil, closeErr
	}
	client := must(kgo.NewClient(kgo.SeedBrokers(o.Brokers...), kgo.ConsumeTopics(o.Topic), kgo.BrokerMaxReadBytes(1<<30)))
	defer client.Close()
	r, decoder := &result{}, must(decode.New(schemas.Format{}, decode.Options{}))
	for int64(len(r.records)) < sent.Records {
		fetches := client.PollFetches(t.Context())
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		r.records = append(r.records, fetches.Records()...)
	}
	for _, k := range r.records {
		record := schemas.Record{Value: k.Value}
		for _, h := range k.Headers {
			record.Headers = append(record.Headers, schemas.Header(h))
		}
		if err := decoder.Decode(t.Context(), &record, r); err != nil {
			t.Fatal(err)
		}
	}
	return r, nil
}

func runFiles(t testing.TB, o producer.Options, paths ...string) (*result, error) {
	t.Helper()
	return run(t, o, func(ctx context.Context, p *producer.Producer) error { return p.Files(ctx, paths...) })
}

func read(t testing.TB, input producer.Input, pack bool, paths ...string) (*result, error) {
	t.Helper()
	o := newTopic(t, 1, 64<<20)
	o.Input, o.Pack = input, pack
	return runFiles(t, o, paths...)
}

func write(t testing.TB, folder, name, contents string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that says %q", err, part)
		}
	}
}

func TestMissingTopicIsNotCreated(t *testing.T) {
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation()))
	defer cluster.Close()
	for range 2 {
		_, err := producer.New(t.Context(), producer.Options{Brokers: cluster.ListenAddrs(), Topic: "typo"})
		wantError(t, err, "typo does not exist")
	}
}

func TestPackedRecordsAreEvenAndSpread(t *testing.T) {
	var csv strings.Builder
	csv.WriteString("id,lon,lat\n")
	const rows = 100_000
	for i := range rows {
		fmt.Fprintf(&csv, "%d,%d.5,%d.25\n", i, i%170, i%80)
	}
	path := write(t, t.TempDir(), "many.csv", csv.String())
	o := newTopic(t, 4, 1<<20)
	var done, total int64
	o.Pack, o.Progress = true, func(d, n int64) { done, total = d, n }
	r := must(runFiles(t, o, path))
	same(t, "progress", []int64{done, total}, []int64{int64(csv.Len()), int64(csv.Len())})
	same(t, "shapes", len(slices.Compact(slices.Sorted(slices.Values(r.shapes)))), rows)
	counts, short := make([]int, 4), 0
	for _, record := range r.records {
		counts[record.Partition]++
		if size := len(record.Value); size > 129<<10 {
			t.Errorf("a record holds %d bytes", size)
		} else if size < 127<<10 {
			short++
		}
	}
	if short > 1 || slices.Max(counts)-slices.Min(counts) > 1 {
		t.Errorf("%d short records, and %v in each partition", short, counts)
	}
}

func longLine(vertices int) string {
	random := rand.New(rand.NewPCG(1, 2))
	wkt := []byte("LINESTRING (0 0")
	for range vertices {
		wkt = fmt.Appendf(wkt, ", %d %d", random.IntN(1e8), random.IntN(1e8))
	}
	return string(wkt) + ")"
}

func TestLongShape(t *testing.T) {
	path := write(t, t.TempDir(), "coast.csv", "id,wkt\n1,POINT (1 2)\n2,\""+longLine(200_000)+"\"\n3,POINT (3 4)\n")
	for _, pack := range []bool{false, true} {
		r := must(read(t, producer.Input{}, pack, path))
		same(t, "records and shapes", []int{len(r.records), len(r.shapes)}, []int{3, 3})

		small := newTopic(t, 1, 1<<20)
		small.Pack = pack
		_, err := runFiles(t, small, path)
		wantError(t, err, "coast.csv:3", "max.message.bytes")
	}
}

func TestCloseSendsTheShapesThatWait(t *testing.T) {
	o := newTopic(t, 1, 1<<20)
	o.Pack = true
	r := must(run(t, o, func(ctx context.Context, p *producer.Producer) error {
		return p.Shape(ctx, &schemas.Shape{Geometry: geometry.AppendPoint(nil, 1, 2), CRS: "EPSG:5070"})
	}))
	same(t, "shapes", r.shapes, []string{"POINT (1 2) @EPSG:5070"})
}

func TestRawRecords(t *testing.T) {
	r := must(run(t, newTopic(t, 1, 1<<20), func(ctx context.Context, p *producer.Producer) error {
		buffer := []byte("kv")
		defer clear(buffer)
		if err := p.Record(ctx, buffer[:1], buffer[1:]); err != nil {
			return err
		}
		return p.Record(ctx, buffer[:1], nil)
	}))
	first, second := r.records[0], r.records[1]
	same(t, "records", [][]byte{first.Key, first.Value, second.Value}, [][]byte{[]byte("k"), []byte("v"), nil})
}

func TestStreamIsSentAsItComesAndCanBeInterrupted(t *testing.T) {
	o := newTopic(t, 1, 1<<20)
	r, w := io.Pipe()
	defer w.Close()
	o.Stdin = r
	p := must(producer.New(t.Context(), o))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- p.Files(ctx, "-") }()

	client := must(kgo.NewClient(kgo.SeedBrokers(o.Brokers...), kgo.ConsumeTopics(o.Topic)))
	defer client.Close()
	for n := range 2 {
		line := fmt.Sprintf(`{"x":%d,"y":0}`, n)
		must(io.WriteString(w, line+"\n"))
		same(t, "record", string(client.PollFetches(t.Context()).Records()[0].Value), line)
	}
	cancel()
	wantError(t, <-ended, "canceled")
	_, _ = p.Close(ctx) // only to disconnect
}
