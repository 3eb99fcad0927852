package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/schemas"
)

// Member is a place in a consumer group. The group only says who should work on
// which partition: a member consumes nothing through it, and nothing is wrong
// if two believe that they own the same one.
type Member struct {
	*Client
	group, topic string
	changed      chan struct{}

	mu       sync.Mutex
	assigned map[int32]bool
	joined   bool
}

// Join enters a group that shares out a topic's partitions.
func (c Config) Join(name, group, topic string, sessionTimeout time.Duration) (*Member, error) {
	m := &Member{group: group, topic: topic, changed: make(chan struct{}, 1), assigned: map[int32]bool{}}
	var err error
	m.Client, err = c.Connect(name,
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topic),
		kgo.DisableAutoCommit(),
		kgo.SessionTimeout(sessionTimeout),
		kgo.RebalanceTimeout(sessionTimeout),
		// Heartbeats are how members hear of a rebalance, so this sets the pace of a hand-over.
		kgo.HeartbeatInterval(min(sessionTimeout/4, 500*time.Millisecond)),
		kgo.OnPartitionsAssigned(m.update(true, true)),
		kgo.OnPartitionsRevoked(m.update(false, true)),
		kgo.OnPartitionsLost(m.update(false, false)),
	)
	if err != nil {
		return nil, err
	}
	m.kgo.PauseFetchTopics(topic)
	return m, nil
}

func (m *Member) update(own, joined bool) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.joined = joined
		for _, p := range partitions[m.topic] {
			delete(m.assigned, p)
			if own {
				m.assigned[p] = true
			}
		}
		select {
		case m.changed <- struct{}{}:
		default:
		}
	}
}

// Changed signals that Assigned may have changed.
func (m *Member) Changed() <-chan struct{} { return m.changed }

// Assigned returns the partitions assigned to this member, and whether it is in the group at all.
func (m *Member) Assigned() (partitions map[int32]bool, joined bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.assigned), m.joined
}

// Watch returns when ctx ends, or when the group turns this member away for good.
func (m *Member) Watch(ctx context.Context) error {
	for ctx.Err() == nil {
		for _, e := range m.kgo.PollFetches(ctx).Errors() {
			switch err := needs("Read", e.Err); {
			case errors.Is(err, kerr.InvalidSessionTimeout):
				return fmt.Errorf("group %s: the brokers do not allow this --session-timeout: %w", m.group, err)
			case errors.Is(err, kerr.TopicAuthorizationFailed):
				return fmt.Errorf("topic %s: %w", m.topic, err)
			case fault.IsPermanent(err):
				return fmt.Errorf("group %s: %w", m.group, err)
			}
		}
	}
	return ctx.Err()
}

// CommitOffsets stores the offsets of the assigned partitions under a group that has
// no members. They are for lag dashboards alone, so a failure is ignored.
func (m *Member) CommitOffsets(ctx context.Context, group string, offsets []schemas.Offset) {
	assigned, _ := m.Assigned()
	var mine kadm.Offsets
	for p, offset := range offsets {
		if assigned[int32(p)] {
			mine.AddOffset(m.topic, int32(p), int64(offset), -1)
		}
	}
	if len(mine) > 0 {
		_, _ = m.admin.CommitOffsets(ctx, group, mine)
	}
}

// Close leaves the group, so that others take over at once, but does not wait
// long for a broker that is down.
func (m *Member) Close() {
	closed := make(chan struct{})
	go func() {
		m.Client.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}
