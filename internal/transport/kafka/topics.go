package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// ErrNoTopic reports a topic that does not exist, or no longer has the id it had.
var ErrNoTopic = errors.New("no such topic")

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopicName says why Kafka would not take a name for a topic's.
func CheckTopicName(name string) error {
	switch {
	case strings.Contains(name, ","):
		return fmt.Errorf("%q names several topics, but an index follows one topic: make an index for each", name)
	case !topicName.MatchString(name) || name == "." || name == "..":
		return fmt.Errorf("%q is not a topic's name: give one name, not a pattern, of up to 249 ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func (c *Client) metadata(ctx context.Context, name string) (*kmsg.MetadataResponseTopic, error) {
	if err := CheckTopicName(name); err != nil {
		return nil, fault.Permanent(err)
	}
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

// AwaitTopic is Topic for one that should exist. A broker that has just started, or has
// yet to hear of a new topic, denies it for a moment, so ErrNoTopic takes some seconds.
func (c *Client) AwaitTopic(ctx context.Context, name string) (topic protocol.Topic, err error) {
	var final error
	err = fault.Retry(ctx, retryTimeout, func() error {
		topic, final = c.Topic(ctx, name)
		if errors.Is(final, ErrNoTopic) {
			return final
		}
		return nil
	})
	return topic, cmp.Or(err, final)
}

// topicID spells an id as Kafka's own tools do.
func topicID(m *kmsg.MetadataResponseTopic) string {
	return base64.RawURLEncoding.EncodeToString(m.TopicID[:])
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
	err = errors.Join(err, deleted.Error())
	if err != nil {
		return fmt.Errorf("trimming topic %s: %w", topic, needs("Delete", err))
	}
	return nil
}
