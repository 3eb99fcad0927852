package shapeloom

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
)

// Removed names what Remove deleted from Kafka.
type Removed struct{ Topics, Groups []string }

// Remove deletes the topics and consumer groups that an index has made in Kafka. It
// touches neither the source topic nor the index's files, so Run can take the index up
// again. It refuses while a process of the index is running. Calling it again is safe,
// and after an error the result has what was deleted so far. options are as in Options.Kafka.
func Remove(ctx context.Context, index string, brokers []string, options ...kgo.Opt) (removed Removed, err error) {
	if len(brokers) == 0 {
		return removed, badOptions("--brokers is required")
	}
	st, err := store.Open(ctx, index)
	if err != nil {
		return removed, err
	}
	head, err := table.Load(ctx, st)
	if err != nil {
		return removed, err
	}
	cluster := kafka.Config{Brokers: brokers, Options: options}
	if err := cluster.Check(ctx); err != nil {
		return removed, err
	}
	client, err := cluster.Connect("remove")
	if err != nil {
		return removed, err
	}
	defer client.Close()

	names := protocol.NamesOf(head.Settings.ID)
	members, err := client.Groups(ctx, names.Prefix, names.Groups()...)
	if err != nil {
		return removed, err
	}
	groups := slices.Sorted(maps.Keys(members))
	for _, group := range groups {
		if hosts := members[group]; len(hosts) > 0 {
			return removed, fmt.Errorf("%s is still running (group %s has members at %s): stop its processes first; "+
				"one that was killed counts until its --session-timeout has passed", index, group, strings.Join(hosts, ", "))
		}
	}
	// Groups go first, since Kafka forgets some with their topics, and they would go unnamed.
	removed.Groups, err = client.DeleteGroups(ctx, groups...)
	if errors.Is(err, kerr.NonEmptyGroup) {
		return removed, fmt.Errorf("a process of %s has just started: stop it first: %w", index, err)
	}
	topics := []string{names.Control, names.Shuffle}
	if head.Settings.Built {
		topics = append(topics, names.Source) // the build's own copy of its files
	}
	var topicsErr error
	removed.Topics, topicsErr = client.DeleteTopics(ctx, topics...)
	return removed, errors.Join(err, topicsErr)
}
