package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// EpochEnds returns, for each partition given, where the log leaves that leader epoch.
// A partition is left out if its broker cannot tell, as when it lacks the request.
func (c *Client) EpochEnds(ctx context.Context, topic string, epochs map[int32]int32) map[int32]schemas.Offset {
	// A broker may refuse by hanging up, which takes seconds of retries each time.
	failed := c.epochsFailed.Load()
	if len(epochs) == 0 || failed != nil && time.Since(*failed) < time.Minute {
		return nil
	}
	answers, err := c.admin.OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{topic: epochs})
	if err != nil {
		c.epochsFailed.Store(new(time.Now()))
	}
	ends := map[int32]schemas.Offset{}
	for p, a := range answers[topic] {
		if a.Err == nil && a.EndOffset >= 0 {
			ends[p] = schemas.Offset(a.EndOffset)
		}
	}
	return ends
}

// Replaced reports whether a partition holds something else where it held the record
// with that fingerprint. A record that compaction or retention took is not replaced.
// It costs a fetch, so it looks only once a minute while held stays the same.
func (c *Client) Replaced(ctx context.Context, topic protocol.Topic, partition int32, held schemas.Range, was manifest.Fingerprint) (bool, error) {
	key, now := topicPartition{topic, partition}, comparison{held, was, time.Now().Truncate(time.Minute)}
	if last, _ := c.compared.Load(key); last == now || !held.Holds(was.End-1) {
		return false, nil
	}
	reader := c.Reader(topic, partition)
	reader.buffered.raw = true // a transaction's marker in its place is proof too
	fetched, err := reader.Fetch(ctx, schemas.Range{Start: was.End - 1, End: was.End}, 1)
	switch {
	case errors.Is(err, ErrOffsetOutOfRange):
		return false, nil
	case err != nil:
		return false, err
	case len(fetched.Records) > 0 && fetched.Records[0].Fingerprint() != was:
		return true, nil
	}
	c.compared.Store(key, now)
	return false, nil
}

type topicPartition struct {
	topic     protocol.Topic
	partition int32
}

// comparison is one in which Replaced found nothing wrong.
type comparison struct {
	held   schemas.Range
	was    manifest.Fingerprint
	minute time.Time
}
