package transport_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/internal/transport/local"
	"github.com/shapeloom/shapeloom/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// subject is a transport whose source holds some records.
type subject struct {
	transport.Source
	transport.Shuffle
	source, shuffle protocol.Topic
}

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func onKafka(t *testing.T, records []schemas.Record) (s subject) {
	brokers := testkafka.Brokers(t)
	client, err := kafka.Config{Brokers: brokers}.Connect("test")
	must(t, err)
	t.Cleanup(client.Close)
	for _, topic := range []*protocol.Topic{&s.source, &s.shuffle} {
		*topic, err = client.Topic(t.Context(), testkafka.Topic(t, brokers, 2, nil))
		must(t, err)
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(s.source.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	defer producer.Close()
	var sent []*kgo.Record
	for _, r := range records {
		record := &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: noon}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		sent = append(sent, record)
	}
	must(t, producer.ProduceSync(t.Context(), sent...).FirstErr())
	s.Source, s.Shuffle = kafka.Transport{Client: client}, kafka.Transport{Client: client}
	return s
}

// locally keeps some values as a place in a file.
func locally(budget int64) func(*testing.T, []schemas.Record) subject {
	return func(t *testing.T, records []schemas.Record) subject {
		scratch := local.NewScratch(filepath.Join(t.TempDir(), "scratch"), budget)
		t.Cleanup(func() { must(t, scratch.Close()) })
		source, path := local.NewSource(scratch, noon), filepath.Join(t.TempDir(), "input")
		var file []byte
		for i, r := range records {
			var place input.Place
			if i%15 == 0 && r.Value != nil {
				place, file = input.Place{Path: path, Offset: int64(len(file))}, append(file, r.Value...)
			}
			must(t, source.Send(t.Context(), &r, place))
		}
		must(t, os.WriteFile(path, file, 0o600))
		return subject{Source: source, Shuffle: local.NewShuffle(scratch)}
	}
}

func describe(r *schemas.Record) string {
	return fmt.Sprintf("%d %q %v %.12q/%d %v %s %d", r.Offset, r.Key, r.Key == nil, r.Value, len(r.Value), r.Value == nil, r.Headers, r.Timestamp.UnixMilli())
}

func TestConformance(t *testing.T) {
	records := make([]schemas.Record, 300)
	for i := range records {
		records[i] = schemas.Record{
			Key:     [][]byte{nil, {}, []byte("key")}[i%3],
			Value:   [][]byte{fmt.Append(nil, i), nil, {}, bytes.Repeat(fmt.Append(nil, i), 9000)}[i%4],
			Headers: []schemas.Header{{Key: "h", Value: fmt.Append(nil, i/7)}}, Offset: schemas.Offset(i), Timestamp: noon,
		}
		if i/25%2 == 0 {
			records[i].Headers = nil
		}
	}
	for name, open := range map[string]func(*testing.T, []schemas.Record) subject{
		"kafka": onKafka, "in memory": locally(1 << 30), "partly spilled": locally(1 << 20), "spilled": locally(0),
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, records)
			testSource(t, s, records)
			testShuffle(t, s)
		})
	}
}

func testSource(t *testing.T, s subject, records []schemas.Record) {
	// The whole comes twice, since what a reader does to its records must not last.
	for _, span := range []schemas.Range{{End: 300}, {End: 300}, {Start: 17, End: 18}, {Start: 101, End: 257}} {
		at := span.Start
		for batch, err := range s.Reader(s.source, 0).Read(t.Context(), span) {
			must(t, err)
			if batch.Start != at || batch.Len() != int64(len(batch.Records)) {
				t.Fatalf("at %d came %v, with %d records", at, batch.Range, len(batch.Records))
			}
			for i := range batch.Records {
				if got, want := describe(&batch.Records[i].Record), describe(&records[at]); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
				clear(batch.Records[i].Value)
				clear(batch.Records[i].Key)
				clear(batch.Records[i].Header("h"))
				at++
			}
		}
		probe, err := s.Reader(s.source, 0).Fetch(t.Context(), span, 1)
		if at != span.End || err != nil || probe.Start != span.Start || probe.End > span.End || describe(&probe.Records[0].Record) != describe(&records[span.Start]) {
			t.Errorf("%v was read up to %d, and its probe is %v, %v", span, at, probe.Range, err)
		}
	}
}

func testShuffle(t *testing.T, s subject) {
	senders := map[string]transport.Sender{"accepted": s.Sender(s.shuffle, "accepted"), "zombie": s.Sender(s.shuffle, "zombie")}
	var want [2][]string
	for i, size := range []int{1, wire.BufferSize, 3 << 20, 100, wire.BufferSize / 2, wire.BufferSize} {
		for attempt, sender := range senders {
			values := append(wire.NewBuffer(size), strings.Repeat(attempt[i:i+1], size)...)
			must(t, sender.Send(t.Context(), int32(i%2), fmt.Append(nil, i), values))
		}
		want[i%2] = append(want[i%2], fmt.Sprint(i, " accepted ", size))
	}
	_, err := senders["zombie"].Flush(t.Context())
	must(t, err)
	spans, err := senders["accepted"].Flush(t.Context())
	must(t, err)
	for partition := range int32(2) {
		var blocks []transport.Block
		for block, err := range s.Receive(t.Context(), s.shuffle, partition, spans[partition], func(attempt string) bool { return attempt == "accepted" }) {
			must(t, err)
			blocks = append(blocks, block)
		}
		var got []string
		for _, b := range blocks {
			got = append(got, fmt.Sprintf("%s %s %d", b.Key, b.Attempt, bytes.Count(b.Values, []byte{b.Attempt[b.Key[0]-'0']})))
		}
		if !slices.Equal(got, want[partition]) {
			t.Errorf("partition %d has %q, want %q", partition, got, want[partition])
		}
	}
}

func TestAFileThatChangesIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ships.csv")
	source := local.NewSource(local.NewScratch(t.TempDir(), 0), noon)
	must(t, source.Send(t.Context(), &schemas.Record{Value: []byte("1,2\n")}, input.Place{Path: path}))
	for _, now := range []string{"1,3\n", "1,"} {
		must(t, os.WriteFile(path, []byte(now), 0o600))
		_, err := source.Reader(protocol.Topic{}, 0).Fetch(t.Context(), schemas.Range{End: 1}, 1)
		if err == nil || !strings.Contains(err.Error(), "ships.csv changed") {
			t.Errorf("as %q: %v", now, err)
		}
	}
}
