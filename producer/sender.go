package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// packBytes is the least that a full packed record holds. A batch may be twice
	// that, so it never takes two, and the sampler can fetch records one by one.
	packBytes = 128 << 10
	// batchOverhead is more than Kafka's framing adds to a record alone in its batch.
	batchOverhead = 192
	// requestBytes is the most that Apache Kafka reads as one request by default.
	requestBytes    = 100 << 20
	bufferedBytes   = 8 << 20
	deliveryTimeout = 2 * time.Minute
)

// sender writes records and checks each result. It is safe for concurrent use.
type sender struct {
	topic string
	time  time.Time
	// pack is the size to fill a record to, or 0 for one shape a record.
	pack int
	// client sends records of up to batch bytes. Larger ones, up to the topic's
	// limit, go one at a time through large.
	client, large *kgo.Client
	batch         int

	free           sync.Pool // of *kgo.Record, for their buffers
	recycle        func(*kgo.Record, error)
	records, bytes atomic.Int64
	failure        atomic.Pointer[error]
}

func newSender(ctx context.Context, o Options) (*sender, error) {
	if len(o.Brokers) == 0 || o.Topic == "" {
		return nil, errors.New("a producer needs brokers and a topic")
	}
	common := slices.Concat([]kgo.Opt{kgo.SeedBrokers(o.Brokers...)}, o.Kafka, []kgo.Opt{
		kgo.DefaultProduceTopic(o.Topic),
		kgo.MetadataMinAge(250 * time.Millisecond), // or a new topic's missing leader costs five seconds
		kgo.RecordDeliveryTimeout(deliveryTimeout),
		kgo.AllowIdempotentProduceCancellation(), // safe, since a failed record is never sent again
	})
	limit, err := recordLimit(ctx, common, o.Topic)
	if err != nil {
		return nil, err
	}
	s := &sender{topic: o.Topic, time: o.Time, batch: min(limit, 2*packBytes)}
	s.free.New = func() any { return new(kgo.Record) }
	s.recycle = func(r *kgo.Record, err error) {
		s.done(r, err)
		s.free.Put(r)
	}
	if o.Pack {
		s.pack = s.batch / 2
		common = append(common, kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerLinger(0))
	}
	s.client, err = kgo.NewClient(append(common, kgo.ProducerBatchMaxBytes(int32(s.batch)), kgo.MaxBufferedBytes(bufferedBytes))...)
	if err != nil {
		return nil, err
	}
	s.large, err = kgo.NewClient(append(common,
		kgo.ProducerBatchMaxBytes(int32(limit)), kgo.BrokerMaxWriteBytes(1<<30), kgo.MaxBufferedBytes(0))...)
	if err != nil {
		s.client.Close()
		return nil, err
	}
	return s, nil
}

// recordLimit checks that the topic exists, and returns its max.message.bytes.
func recordLimit(ctx context.Context, options []kgo.Opt, topic string) (int, error) {
	admin, err := kadm.NewOptClient(options...)
	if err != nil {
		return 0, err
	}
	defer admin.Close()
	topics, err := admin.ListTopics(ctx, topic)
	if err == nil {
		err = topics.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return 0, fmt.Errorf("the topic %s does not exist: create it first, with as many partitions as may be read at once", topic)
	}
	if err != nil {
		return 0, fmt.Errorf("looking up the topic %s: %w", topic, err)
	}
	// A writer may lack the right to read the topic's settings. Then the brokers judge.
	configs, _ := admin.DescribeTopicConfigs(ctx, topic)
	described, _ := configs.On(topic, nil)
	for _, config := range described.Configs {
		if limit, err := strconv.Atoi(config.MaybeValue()); config.Key == "max.message.bytes" && err == nil {
			return min(limit, decode.MaxRecordBytes+packBytes), nil
		}
	}
	return requestBytes - packBytes, nil
}

// Send implements input.Sink.
func (s *sender) Send(ctx context.Context, record *schemas.Record, _ input.Place) error {
	r, _ := s.free.Get().(*kgo.Record)
	if r.Value == nil {
		r.Value = []byte{}
	}
	*r = kgo.Record{Key: slices.Clone(record.Key), Value: r.Value, Headers: slices.Grow(r.Headers[:0], len(record.Headers))[:len(record.Headers)]}
	for i, h := range record.Headers {
		r.Headers[i] = kgo.RecordHeader{Key: h.Key, Value: append(r.Headers[i].Value[:0], h.Value...)}
	}
	if len(record.Value) > s.batch || record.Value == nil { // a long one is sent before produce returns, so it needs no copy
		r.Value = record.Value
		return s.produce(ctx, r, s.done)
	}
	r.Value = append(r.Value[:0], record.Value...)
	return s.produce(ctx, r, s.recycle)
}

func (s *sender) produce(ctx context.Context, r *kgo.Record, done func(*kgo.Record, error)) error {
	r.Timestamp = s.time
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	if size <= s.batch {
		s.client.Produce(ctx, r, done)
	} else if err := s.client.Flush(ctx); err != nil { // so that records of one key keep their order
		return err
	} else {
		done(r, s.large.ProduceSync(ctx, r).FirstErr())
	}
	return s.err()
}

func (s *sender) done(r *kgo.Record, err error) {
	if err == nil {
		s.records.Add(1)
		s.bytes.Add(int64(len(r.Key) + len(r.Value)))
		return
	}
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		err = fmt.Errorf("a record of %s is over the topic's limit: raise its max.message.bytes: %w", humanize.IBytes(uint64(len(r.Value))), err)
	}
	failure := fmt.Errorf("writing to the topic %s: %w", s.topic, err)
	if len(r.Headers) > 1 {
		failure = fmt.Errorf("%s: %w", r.Headers[1].Value, failure)
	}
	s.failure.CompareAndSwap(nil, &failure)
}

// err returns the first failure so far.
func (s *sender) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *sender) close(ctx context.Context) (Sent, error) {
	err := s.client.Flush(ctx)
	s.client.Close()
	s.large.Close()
	return Sent{s.records.Load(), s.bytes.Load()}, cmp.Or(err, s.err())
}
