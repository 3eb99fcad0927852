package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

const readCommitted = 1

// ErrOffsetOutOfRange reports an offset that its partition no longer, or not yet, holds.
var ErrOffsetOutOfRange = errors.New("the partition does not hold that offset")

var decompressor = kgo.DefaultDecompressor()

// Reader reads the committed records of one partition. It fetches directly and
// by topic id, since a consumer can neither stop at an offset that holds no
// record, nor read two ranges of a partition, nor notice a recreated topic.
type Reader struct {
	client    *Client
	topic     protocol.Topic
	partition int32

	// Where to fetch from; located is false until looked up, and after an error.
	located bool
	leader  int32
	epoch   int32
	id      [16]byte
}

// Reader returns a reader of one partition. It is not safe for concurrent use.
func (c *Client) Reader(topic protocol.Topic, partition int32) *Reader {
	return &Reader{client: c, topic: topic, partition: partition}
}

// Fetched is the committed records among some consecutive offsets.
type Fetched struct {
	schemas.Range
	Records []*kgo.Record
}

// Read yields all of span, in order, fetching ahead of the caller. It ends
// without an error only if every offset was accounted for.
func (r *Reader) Read(ctx context.Context, span schemas.Range) iter.Seq2[Fetched, error] {
	return func(yield func(Fetched, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ahead := make(chan Fetched, 1)
		var err error
		go func() {
			defer close(ahead)
			for span.Len() > 0 && err == nil {
				var fetched Fetched
				if fetched, err = r.Fetch(ctx, span, r.client.fetchBytes); err != nil {
					return
				}
				select {
				case ahead <- fetched:
					span.Start = fetched.End
				case <-ctx.Done():
					err = ctx.Err()
				}
			}
		}()
		for fetched := range ahead {
			if !yield(fetched, nil) {
				return
			}
		}
		if err != nil {
			yield(Fetched{}, err)
		}
	}
}

// Fetch returns a non-empty start of span: about limit bytes, and at least one batch.
func (r *Reader) Fetch(ctx context.Context, span schemas.Range, limit int32) (Fetched, error) {
	return r.retry(ctx, span, func() (Fetched, error) {
		fetched, err := r.fetch(ctx, span, limit, 100*time.Millisecond)
		if err == nil && fetched.Len() == 0 {
			err = errors.New("the broker returns nothing from that offset")
		}
		return fetched, err
	})
}

// Poll waits a moment for records from an offset on, and may return none.
func (r *Reader) Poll(ctx context.Context, from schemas.Offset) (Fetched, error) {
	span := schemas.Range{Start: from, End: 1<<63 - 1}
	return r.retry(ctx, span, func() (Fetched, error) { return r.fetch(ctx, span, 4<<20, time.Second) })
}

func (r *Reader) retry(ctx context.Context, span schemas.Range, fetch func() (Fetched, error)) (fetched Fetched, err error) {
	// The errors in final end the retries, but are for the caller to classify.
	var final error
	err = fault.Retry(ctx, retryTimeout, func() (err error) {
		if fetched, err = fetch(); err != nil {
			r.located = false
		}
		if errors.Is(err, ErrNoTopic) || errors.Is(err, ErrOffsetOutOfRange) {
			final, err = err, nil
		}
		return classify(err)
	})
	if err = errors.Join(err, final); err != nil {
		return fetched, fmt.Errorf("reading topic %s, partition %d, offset %d: %w", r.topic.Name, r.partition, span.Start, err)
	}
	return fetched, nil
}

func (r *Reader) fetch(ctx context.Context, span schemas.Range, limit int32, wait time.Duration) (Fetched, error) {
	if err := r.locate(ctx); err != nil {
		return Fetched{}, err
	}
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes, part.CurrentLeaderEpoch = r.partition, int64(span.Start), limit, r.epoch
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, limit
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: r.topic.Name, TopicID: r.id, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	response, err := request.RequestWith(ctx, r.client.kgo.Broker(int(r.leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil || len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
		return Fetched{Start: span.Start, End: span.Start}, err
	}
	parsed, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: int64(span.Start), IsolationLevel: kgo.ReadCommitted(), Topic: r.topic.Name, Partition: r.partition,
	}, &response.Topics[0].Partitions[0], decompressor, nil)
	if errors.Is(parsed.Err, kerr.OffsetOutOfRange) {
		return Fetched{}, ErrOffsetOutOfRange
	}
	records := parsed.Records
	for len(records) > 0 && records[len(records)-1].Offset >= int64(span.End) {
		records = records[:len(records)-1]
	}
	return Fetched{schemas.Range{Start: span.Start, End: min(schemas.Offset(next), span.End)}, records}, needs("Read", parsed.Err)
}

func (r *Reader) locate(ctx context.Context) error {
	if r.located {
		return nil
	}
	m, err := r.client.metadata(ctx, r.topic.Name)
	if err != nil {
		return err
	}
	if topicID(m) != r.topic.ID {
		return fmt.Errorf("it was deleted and created again: %w", ErrNoTopic)
	}
	i := slices.IndexFunc(m.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == r.partition })
	if i < 0 || m.Partitions[i].Leader < 0 {
		return kerr.LeaderNotAvailable
	}
	r.located, r.leader, r.epoch, r.id = true, m.Partitions[i].Leader, m.Partitions[i].LeaderEpoch, m.TopicID
	return nil
}
