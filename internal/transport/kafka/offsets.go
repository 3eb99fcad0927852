package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// Offsets returns, for each partition, the range from its oldest record to its last stable offset.
func (c *Client) Offsets(ctx context.Context, topic protocol.Topic) ([]schemas.Range, error) {
	const earliest, latest = -2, -1
	starts, err := c.listOffsets(ctx, topic, earliest)
	if err != nil {
		return nil, err
	}
	ends, err := c.listOffsets(ctx, topic, latest)
	if err != nil {
		return nil, err
	}
	held := make([]schemas.Range, topic.Partitions)
	for p := range held {
		held[p] = schemas.Range{Start: starts[p], End: max(starts[p], ends[p])}
	}
	return held, nil
}

// Resolve returns a position's offset in each partition that it names, given what they hold.
func (c *Client) Resolve(ctx context.Context, topic protocol.Topic, held []schemas.Range, at schemas.Position) (map[int32]schemas.Offset, error) {
	if offsets := at.Offsets(); offsets != nil {
		for p, offset := range offsets {
			if p >= topic.Partitions {
				return nil, fault.Permanentf("topic %s has no partition %d", topic.Name, p)
			}
			if offset > held[p].End {
				return nil, fault.Permanentf("partition %d of topic %s ends at offset %d, before %d", p, topic.Name, held[p].End, offset)
			}
		}
		return offsets, nil
	}
	var after []schemas.Offset
	if t, ok := at.Time(); ok {
		var err error
		// Rounding up keeps a record of the same millisecond, but earlier, outside.
		after, err = c.listOffsets(ctx, topic, max(0, t.Add(time.Millisecond-1).UnixMilli()))
		if err != nil {
			return nil, err
		}
	}
	offsets := map[int32]schemas.Offset{}
	for p, r := range held {
		switch {
		case at.IsLatest(), after != nil && after[p] < 0:
			offsets[int32(p)] = r.End
		case after != nil:
			offsets[int32(p)] = min(after[p], r.End)
		default:
			offsets[int32(p)] = r.Start
		}
	}
	return offsets, nil
}

func (c *Client) listOffsets(ctx context.Context, topic protocol.Topic, timestamp int64) ([]schemas.Offset, error) {
	offsets := make([]schemas.Offset, topic.Partitions)
	err := fault.Retry(ctx, retryTimeout, func() error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel = readCommitted
		request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic.Name}}
		for p := range topic.Partitions {
			part := kmsg.NewListOffsetsRequestTopicPartition()
			part.Partition, part.Timestamp = p, timestamp
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, part)
		}
		response, err := request.RequestWith(ctx, c.kgo)
		if err != nil {
			return classify(err)
		}
		missing := topic.Partitions
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return fmt.Errorf("partition %d: %w", p.Partition, classify(err))
				}
				offsets[p.Partition] = schemas.Offset(p.Offset)
				missing--
			}
		}
		if missing > 0 {
			return errors.New("the brokers left out a partition")
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing the offsets of topic %s: %w", topic.Name, err)
	}
	return offsets, nil
}
