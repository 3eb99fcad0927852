package kafka_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// ships is a cluster with one topic of one partition.
type ships struct {
	*testkafka.Virtual
	t *testing.T
}

func withShips(t *testing.T, test func(*testing.T, ships), options ...kfake.Opt) {
	synctest.Test(t, func(t *testing.T) {
		options = append(options, kfake.SeedTopics(1, "ships"), kfake.BrokerConfigs(map[string]string{"message.max.bytes": "50000000"}))
		test(t, ships{testkafka.StartVirtual(t, options...), t})
	})
}

func (s ships) producer(options ...kgo.Opt) *kgo.Client {
	return s.Plain(append(options, kgo.DefaultProduceTopic("ships"), kgo.ProducerBatchMaxBytes(40<<20))...)
}

func (s ships) send(producer *kgo.Client, count, size int) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{
			Key: fmt.Append(nil, i), Value: bytes.Repeat([]byte{byte(i)}, size),
			Headers: []kgo.RecordHeader{{Key: "n", Value: fmt.Append(nil, count)}},
		}
	}
	s.Produce(s.t.Context(), producer, records...)
	return records
}

func (s ships) reader(client *kafka.Client) (*kafka.Reader, schemas.Range) {
	topic := must(client.Topic(s.t.Context(), "ships"))
	return client.Reader(topic, 0), must(client.Offsets(s.t.Context(), topic))[0]
}

// wantRead reads a span, wants those of the records that lie in it, and returns the most bytes that came at once.
func (s ships) wantRead(reader *kafka.Reader, span schemas.Range, records []*kgo.Record) (most int) {
	s.t.Helper()
	var got []string
	at := span.Start
	for fetched, err := range reader.Read(s.t.Context(), span) {
		if err != nil || fetched.Start != at {
			s.t.Fatalf("at offset %d: got %v, %v", at, fetched.Range, err)
		}
		size := 0
		for _, r := range fetched.Records {
			size += len(r.Value)
			got = append(got, fmt.Sprint(r.Fingerprint(), r.Headers))
		}
		at, most = fetched.End, max(most, size)
	}
	want := slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool { return !span.Holds(schemas.Offset(r.Offset)) })
	if at != span.End || !slices.EqualFunc(got, want, func(a string, b *kgo.Record) bool {
		return a == fmt.Sprint(fingerprint(b), b.Headers)
	}) {
		s.t.Errorf("%v: got %d records up to offset %d, which are not the %d sent", span, len(got), at, len(want))
	}
	return most
}

func fingerprint(r *kgo.Record) manifest.Fingerprint {
	return (&transport.Record{Key: r.Key, Value: r.Value, Offset: schemas.Offset(r.Offset), Timestamp: r.Timestamp}).Fingerprint()
}

// onFetch lets a hook answer fetches, unless it returns nil.
func (s ships) onFetch(hook func(*kmsg.FetchRequest, *kmsg.FetchResponse) *kmsg.FetchResponse) {
	s.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		response := hook(request.(*kmsg.FetchRequest), request.ResponseKind().(*kmsg.FetchResponse))
		return response, nil, response != nil
	})
}

func TestLargeBatchIsDecodedInParts(t *testing.T) {
	for name, codec := range codecs {
		if name == "none" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			withShips(t, func(t *testing.T, s ships) {
				records := s.send(s.producer(kgo.ProducerBatchCompression(codec)), 2000, 4000)
				fetches := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Count: -1, Observe: true})
				s.Config.FetchBytes = 512 << 10
				reader, all := s.reader(s.Connect())
				if most := s.wantRead(reader, all, records); most > 600<<10 {
					t.Errorf("%d bytes were decoded at once", most)
				}
				// Probes further and further on share one response too.
				for start := schemas.Offset(0); start < all.End; start += 100 {
					s.wantRead(reader, schemas.Range{Start: start, End: start + 3}, records)
				}
				if fetches.Hits() != 2 {
					t.Errorf("%d fetches, want one for each pass", fetches.Hits())
				}
			})
		})
	}
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	for name, codec := range codecs {
		t.Run(name, func(t *testing.T) {
			withShips(t, func(t *testing.T, s ships) {
				random := rand.New(rand.NewPCG(1, uint64(len(name))))
				var committed []*kgo.Record
				producers := []*kgo.Client{
					s.producer(kgo.TransactionalID("a"), kgo.ProducerBatchCompression(codec)),
					s.producer(kgo.TransactionalID("b"), kgo.ProducerBatchCompression(codec)),
				}
				for range 12 {
					open := make([][]*kgo.Record, len(producers))
					for i, p := range producers {
						must(0, p.BeginTransaction())
						open[i] = s.send(p, 1+random.IntN(80), 3000)
					}
					for i, p := range producers {
						open[i] = append(open[i], s.send(p, 1+random.IntN(5), 10)...)
						commit := random.IntN(2) == 0
						must(0, p.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
						if commit {
							committed = append(committed, open[i]...)
						}
					}
				}
				slices.SortFunc(committed, func(a, b *kgo.Record) int { return int(a.Offset - b.Offset) })
				for _, s.Config.FetchBytes = range []int32{1, 256 << 10, 4 << 20} {
					reader, all := s.reader(s.Connect())
					s.wantRead(reader, all, committed)
					for range 10 {
						start := schemas.Offset(random.Int64N(all.Len()))
						s.wantRead(reader, schemas.Range{Start: start, End: min(start+200, all.End)}, committed)
					}
				}
			})
		})
	}
}

func TestThrottledFetchesAreWaitedOut(t *testing.T) {
	withShips(t, func(t *testing.T, s ships) {
		records := s.send(s.producer(), 10, 10)
		// As Kafka does, refuse whatever would exceed the quota, and for longer than errors are retried.
		var allowed atomic.Int32
		allowed.Store(20 << 10)
		s.onFetch(func(request *kmsg.FetchRequest, empty *kmsg.FetchResponse) *kmsg.FetchResponse {
			if request.Topics[0].Partitions[0].PartitionMaxBytes <= allowed.Load() {
				return nil
			}
			empty.ThrottleMillis = 8000
			return empty
		})
		reader, all := s.reader(s.Connect())
		s.wantRead(reader, all, records)

		allowed.Store(0)
		_, err := reader.Fetch(t.Context(), all, 1)
		wantError(t, err, "raise consumer_byte_rate")
	})
}

func TestTieredStorageGetsTimeToAnswer(t *testing.T) {
	withShips(t, func(t *testing.T, s ships) {
		records := s.send(s.producer(), 10, 10)
		warm := time.Now().Add(20 * time.Second)
		s.onFetch(func(request *kmsg.FetchRequest, empty *kmsg.FetchResponse) *kmsg.FetchResponse {
			if request.MaxWaitMillis < 3000 || time.Now().Before(warm) {
				return empty
			}
			return nil
		})
		reader, all := s.reader(s.Connect())
		s.wantRead(reader, all, records)
	})
}

func TestRackLeadsToAFollowerAndBack(t *testing.T) {
	withShips(t, func(t *testing.T, s ships) {
		records := append(s.send(s.producer(), 10, 10), s.send(s.producer(), 10, 10)...)
		leader := s.LeaderFor("ships", 0)
		s.SetFollowers("ships", 0, []int32{1 - leader})
		var nodes []int32
		s.onFetch(func(request *kmsg.FetchRequest, response *kmsg.FetchResponse) *kmsg.FetchResponse {
			nodes = append(nodes, s.CurrentNode())
			part, asked := kmsg.NewFetchResponseTopicPartition(), request.Topics[0]
			switch {
			case s.CurrentNode() == leader && request.Rack == "west":
				part.PreferredReadReplica = 1 - leader
			case s.CurrentNode() != leader && asked.Partitions[0].FetchOffset > 0: // it lags
				part.ErrorCode = kerr.OffsetOutOfRange.Code
			default:
				return nil
			}
			response.Topics = []kmsg.FetchResponseTopic{{TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{part}}}
			return response
		})
		s.Config.FetchBytes = 1
		reader, all := s.reader(s.Connect(kgo.Rack("west")))
		s.wantRead(reader, all, records)
		if want := []int32{leader, 1 - leader, 1 - leader, leader}; !slices.Equal(nodes, want) {
			t.Errorf("fetched from brokers %v, want %v", nodes, want)
		}
	}, kfake.Ports(9092, 9093))
}
