package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	readCommitted = 1
	// minDecodeBytes is the least that one Fetch decodes, however little it asks the broker for.
	minDecodeBytes = 256 << 10
	// stallTimeout is how long a broker may answer with nothing, where it has records.
	stallTimeout = time.Minute
	// fetchWait lets a broker read from tiered storage. One that has the records answers at once.
	fetchWait = 5 * time.Second
)

// ErrOffsetOutOfRange reports an offset that its partition no longer, or not yet, holds.
var ErrOffsetOutOfRange = errors.New("the partition does not hold that offset")

// Reader reads the committed records of one partition. It fetches directly and
// by topic id, since a consumer can neither stop at an offset that holds no
// record, nor read two ranges of a partition, nor notice a recreated topic.
type Reader struct {
	client    *Client
	topic     protocol.Topic
	partition int32
	// rack is the client's, until the replica that it leads to fails.
	rack     string
	buffered batches

	// Where to fetch from; located is false until looked up, and after an error.
	located         bool
	leader, replica int32
	epoch           int32
	id              [16]byte
}

// Reader returns a reader of one partition. It is not safe for concurrent use.
func (c *Client) Reader(topic protocol.Topic, partition int32) *Reader {
	rack, _ := c.kgo.OptValue(kgo.Rack).(string)
	return &Reader{client: c, topic: topic, partition: partition, rack: rack}
}

// Read implements transport.Reader. It fetches and decodes ahead of the caller.
func (r *Reader) Read(ctx context.Context, span schemas.Range) iter.Seq2[transport.Batch, error] {
	type decoded struct {
		transport.Batch
		memory *arena
	}
	return func(yield func(transport.Batch, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ahead := make(chan decoded, 1)
		var err error
		go func() {
			defer close(ahead)
			for span.Len() > 0 && err == nil {
				next := decoded{memory: arenas.Get().(*arena)}
				next.Batch, err = r.fetchInto(ctx, span, r.client.fetchBytes, next.memory)
				if err != nil {
					return
				}
				select {
				case ahead <- next:
					span.Start = next.End
				case <-ctx.Done():
					err = ctx.Err()
				}
			}
		}()
		for next := range ahead {
			if !yield(next.Batch, nil) {
				return
			}
			arenas.Put(next.memory)
		}
		if err != nil {
			yield(transport.Batch{}, err)
		}
	}
}

// Fetch returns a non-empty start of span. It asks the broker for limit bytes, and
// decompresses about as many. What is left of the response serves the next call,
// if that is for later offsets.
func (r *Reader) Fetch(ctx context.Context, span schemas.Range, limit int32) (transport.Batch, error) {
	return r.fetchInto(ctx, span, limit, new(arena))
}

func (r *Reader) fetchInto(ctx context.Context, span schemas.Range, limit int32, into *arena) (fetched transport.Batch, err error) {
	var final error // retry has done all that can be done about it
	err = fault.Retry(ctx, stallTimeout, func() error {
		fetched, final = r.retry(ctx, span, limit, fetchWait, into)
		switch {
		case final != nil || fetched.Len() > 0:
			return nil
		case r.client.Throttled():
			return errors.New("the fetch quota lets nothing through: raise consumer_byte_rate above a tenth of the largest batch")
		default:
			r.located = false
			return errors.New("the broker returns nothing from that offset")
		}
	})
	return fetched, r.describe(span, cmp.Or(final, err))
}

// Poll waits a moment for records from an offset on, and may return none.
func (r *Reader) Poll(ctx context.Context, from schemas.Offset) (transport.Batch, error) {
	r.rack = "" // a follower would get them later
	span := schemas.Range{Start: from, End: math.MaxInt64}
	fetched, err := r.retry(ctx, span, defaultFetchBytes, time.Second, new(arena))
	return fetched, r.describe(span, err)
}

func (r *Reader) describe(span schemas.Range, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading topic %s, partition %d, offset %d: %w", r.topic.Name, r.partition, span.Start, err)
}

// retry returns a start of span, which may be empty.
func (r *Reader) retry(ctx context.Context, span schemas.Range, limit int32, wait time.Duration, into *arena) (fetched transport.Batch, err error) {
	// The errors in final end the retries, but are for the caller to classify.
	var final error
	err = fault.Retry(ctx, retryTimeout, func() (err error) {
		fetched, err = r.next(ctx, span, limit, wait, into)
		if err != nil {
			r.located = false
			r.buffered.reset(span.Start, &kmsg.FetchResponseTopicPartition{})
		}
		if errors.Is(err, ErrNoTopic) || errors.Is(err, ErrOffsetOutOfRange) {
			final, err = err, nil
		}
		return classify(err)
	})
	return fetched, cmp.Or(final, err)
}

func (r *Reader) next(ctx context.Context, span schemas.Range, limit int32, wait time.Duration, into *arena) (transport.Batch, error) {
	budget := max(int(limit), minDecodeBytes)
	fetched, err := r.buffered.take(span, budget, into)
	if err != nil || fetched.Len() > 0 {
		return fetched, err
	}
	if err := r.locate(ctx); err != nil {
		return transport.Batch{}, err
	}
	response, err := r.fetchNearest(ctx, span.Start, limit, wait)
	if err != nil {
		return transport.Batch{}, err
	}
	r.buffered.reset(span.Start, response)
	return r.buffered.take(span, budget, into)
}

// fetchNearest fetches from the replica that the leader names for the client's rack, if
// it names one. A follower may lag, so only the leader is believed that it has nothing.
func (r *Reader) fetchNearest(ctx context.Context, from schemas.Offset, limit int32, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	if r.replica == r.leader {
		response, err := r.fetch(ctx, from, limit, wait)
		if err != nil || r.rack == "" || response.PreferredReadReplica < 0 {
			return response, err
		}
		r.replica = response.PreferredReadReplica
	}
	response, err := r.fetch(ctx, from, limit, min(wait, time.Second))
	if err == nil && (len(response.RecordBatches) > 0 || r.client.Throttled()) {
		return response, nil
	}
	r.replica, r.rack = r.leader, ""
	return r.fetch(ctx, from, limit, wait)
}

// fetch sends one request. A throttled one is answered with no records, and kgo
// holds the next back for as long as the broker asks.
func (r *Reader) fetch(ctx context.Context, from schemas.Offset, limit int32, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	limit = r.client.quota.fetchBytes(limit)
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes, part.CurrentLeaderEpoch = r.partition, int64(from), limit, r.epoch
	fetch := kmsg.NewPtrFetchRequest()
	// Only the partition is limited: at a request's MaxBytes, kfake leaves out the aborted transactions.
	fetch.MaxWaitMillis, fetch.MinBytes, fetch.MaxBytes = int32(wait.Milliseconds()), 1, math.MaxInt32
	fetch.IsolationLevel, fetch.Rack = readCommitted, r.rack
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: r.topic.Name, TopicID: r.id, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	if r.buffered.raw {
		fetch.IsolationLevel = 0
	}
	var request kmsg.Request = fetch
	if r.id == [16]byte{} {
		request = fetchByName{fetch}
	}
	answer, err := r.client.kgo.Broker(int(r.replica)).Request(ctx, request)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.FetchResponse)
	result := kmsg.NewFetchResponseTopicPartition()
	if len(response.Topics) > 0 && len(response.Topics[0].Partitions) > 0 {
		result = response.Topics[0].Partitions[0]
	}
	r.client.quota.fetched(limit, len(result.RecordBatches), response.ThrottleMillis > 0)
	err = kerr.ErrorForCode(cmp.Or(response.ErrorCode, result.ErrorCode))
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return nil, ErrOffsetOutOfRange
	}
	return &result, needs("Read", err)
}

// fetchByName keeps to the last version of Fetch that names its topics. A broker may
// offer later ones before its cluster has given the topics ids.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return 12 }

func (r *Reader) locate(ctx context.Context) error {
	if r.located {
		return nil
	}
	m, err := r.client.metadata(ctx, r.topic.Name)
	if err != nil {
		return err
	}
	if !r.topic.MayHaveID(topicID(m)) {
		return fmt.Errorf("it was deleted and created again: %w", ErrNoTopic)
	}
	i := slices.IndexFunc(m.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == r.partition })
	if i < 0 || m.Partitions[i].Leader < 0 {
		return kerr.LeaderNotAvailable
	}
	r.located, r.leader, r.epoch, r.id = true, m.Partitions[i].Leader, m.Partitions[i].LeaderEpoch, m.TopicID
	r.replica = r.leader
	return nil
}
