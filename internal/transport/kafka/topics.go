package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// ErrNoTopic reports a topic that does not exist, or no longer has the id it had.
var ErrNoTopic = errors.New("no such topic")

func (c *Client) metadata(ctx context.Context, name string) (*kmsg.MetadataResponseTopic, error) {
	// Not through kadm, whose cache would hide a topic's recreation.
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := c.describe(ctx, request)
	if err == nil && len(response.Topics) != 1 {
		err = errors.New("the broker left it out of its answer")
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = ErrNoTopic
	}
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", name, needs("Read or Write", err))
	}
	return &response.Topics[0], nil
}

// Topic looks a topic up afresh. It never creates one.
func (c *Client) Topic(ctx context.Context, name string) (protocol.Topic, error) {
	m, err := c.metadata(ctx, name)
	if err != nil {
		return protocol.Topic{}, err
	}
	return protocol.Topic{Name: name, ID: topicID(m), Partitions: int32(len(m.Partitions))}, nil
}

// topicID spells an id as Kafka's own tools do.
func topicID(m *kmsg.MetadataResponseTopic) string {
	return base64.RawURLEncoding.EncodeToString(m.TopicID[:])
}

// Ensure returns a topic, creating it with the cluster's default replication if it is absent.
func (c *Client) Ensure(ctx context.Context, name string, partitions int32, configs map[string]string) (protocol.Topic, error) {
	values, arguments := map[string]*string{}, fmt.Sprintf("--topic %s --partitions %d", name, partitions)
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		values[key], arguments = new(configs[key]), arguments+" --config "+key+"="+configs[key]
	}
	topic, err := c.Topic(ctx, name)
	if errors.Is(err, ErrNoTopic) {
		if _, err = c.admin.CreateTopic(ctx, partitions, -1, values, name); err != nil {
			err = fmt.Errorf("creating topic %s: %w", name, needs("Create", err))
		}
	} else if !errors.Is(err, kerr.TopicAuthorizationFailed) { // which hides whether it exists
		return topic, err
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return topic, fmt.Errorf("%w\n  to create it yourself: kafka-topics --create %s", err, arguments)
	}
	// The brokers learn of a new topic a little after the controller.
	err = fault.Retry(ctx, retryTimeout, func() (err error) {
		topic, err = c.Topic(ctx, name)
		return err
	})
	return topic, err
}

// Remove deletes topics and groups, and ignores those that do not exist.
func (c *Client) Remove(ctx context.Context, topics, groups []string) error {
	deleted, err := c.admin.DeleteTopics(ctx, topics...)
	for _, d := range deleted {
		if d.Err != nil && !errors.Is(d.Err, kerr.UnknownTopicOrPartition) {
			err = errors.Join(err, fmt.Errorf("deleting topic %s: %w", d.Topic, d.Err))
		}
	}
	// Kafka itself soon forgets an empty group whose topics are gone.
	_, _ = c.admin.DeleteGroups(ctx, groups...)
	return err
}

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
		if after, err = c.listOffsets(ctx, topic, max(0, t.Add(time.Millisecond-1).UnixMilli())); err != nil {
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

// EpochEnds returns, for each partition given, where the log leaves that leader
// epoch. A partition whose broker cannot tell is left out.
func (c *Client) EpochEnds(ctx context.Context, topic string, epochs map[int32]int32) (map[int32]schemas.Offset, error) {
	ends := map[int32]schemas.Offset{}
	if len(epochs) == 0 {
		return ends, nil
	}
	answers, err := c.admin.OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{topic: epochs})
	for p, a := range answers[topic] {
		if err = errors.Join(err, a.Err); a.Err == nil && a.EndOffset >= 0 {
			ends[p] = schemas.Offset(a.EndOffset)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("checking topic %s for truncation: %w", topic, classify(err))
	}
	return ends, nil
}

// Compacted reports whether Kafka may remove records from the middle of a topic.
func (c *Client) Compacted(ctx context.Context, topic string) (bool, error) {
	described, err := c.admin.DescribeTopicConfigs(ctx, topic)
	for _, d := range described {
		err = errors.Join(err, d.Err)
		for _, config := range d.Configs {
			if config.Key == "cleanup.policy" {
				return strings.Contains(config.MaybeValue(), "compact"), nil
			}
		}
	}
	if err != nil {
		return false, fmt.Errorf("reading the settings of topic %s: %w", topic, needs("DescribeConfigs", err))
	}
	return false, nil
}

// DeleteRecords deletes the records of each partition given that lie before its offset.
func (c *Client) DeleteRecords(ctx context.Context, topic string, before map[int32]schemas.Offset) error {
	if len(before) == 0 {
		return nil
	}
	var offsets kadm.Offsets
	for p, offset := range before {
		offsets.AddOffset(topic, p, int64(offset), -1)
	}
	deleted, err := c.admin.DeleteRecords(ctx, offsets)
	if err = errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("trimming topic %s: %w", topic, needs("Delete", err))
	}
	return nil
}
