package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/shapeloom/shapeloom/internal/protocol"
)

// optionalConfigs are the topic settings that may be left to the cluster, the least needed first.
var optionalConfigs = []string{"segment.bytes", "retention.bytes", "max.message.bytes", "retention.ms"}

// Ensure returns a topic, creating it with the cluster's default replication if it is
// absent. If it is absent and cannot be created, the error is also ErrNoTopic.
func (c *Client) Ensure(ctx context.Context, name string, partitions int32, configs map[string]string) (protocol.Topic, error) {
	topic, err := c.Topic(ctx, name)
	switch {
	case errors.Is(err, ErrNoTopic):
		refusal := c.create(ctx, name, partitions, configs)
		if refusal == nil {
			return c.AwaitTopic(ctx, name)
		}
		err = fmt.Errorf("%w, and creating it failed: %w", err, needs("Create", refusal))
	case !errors.Is(err, kerr.TopicAuthorizationFailed): // which hides whether it exists
		return topic, err
	}
	arguments := []string{fmt.Sprintf("--topic %s --partitions %d", name, partitions)}
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		arguments = append(arguments, "--config "+key+"="+configs[key])
	}
	return topic, fmt.Errorf("%w\n  to create it yourself: kafka-topics --create %s", err, strings.Join(arguments, " "))
}

// create leaves out the optional settings that the cluster refuses, as managed services do.
func (c *Client) create(ctx context.Context, name string, partitions int32, configs map[string]string) error {
	values := map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	optional := slices.DeleteFunc(slices.Clone(optionalConfigs), func(key string) bool { return values[key] == nil })
	var dropped []string
	for {
		response, err := c.admin.CreateTopic(ctx, partitions, -1, values, name)
		if err == nil && len(dropped) > 0 {
			slog.Warn("the cluster refuses some topic settings, so its defaults apply", "topic", name, "settings", dropped)
		}
		if err == nil || errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		refused := errors.Is(err, kerr.InvalidConfig) || errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidRequest)
		if !refused || len(optional) == 0 {
			return withMessage(err, response.ErrMessage)
		}
		// A refusal may go on to list the settings that are allowed, so the first that it names counts.
		culprit, at := 0, len(response.ErrMessage)
		for i, key := range optional {
			if found := strings.Index(response.ErrMessage, key); found >= 0 && found < at {
				culprit, at = i, found
			}
		}
		delete(values, optional[culprit])
		dropped = append(dropped, optional[culprit])
		optional = slices.Delete(optional, culprit, culprit+1)
	}
}

func withMessage(err error, message string) error {
	if strings.Contains(err.Error(), message) {
		return err
	}
	return fmt.Errorf("%w (%s)", err, message)
}

// DeleteTopics deletes topics, and returns those that existed.
func (c *Client) DeleteTopics(ctx context.Context, topics ...string) (deleted []string, err error) {
	responses, err := c.admin.DeleteTopics(ctx, topics...)
	for _, r := range responses.Sorted() {
		switch {
		case r.Err == nil:
			deleted = append(deleted, r.Topic)
		case !errors.Is(r.Err, kerr.UnknownTopicOrPartition):
			err = errors.Join(err, fmt.Errorf("deleting topic %s: %w", r.Topic, needs("Delete", r.Err)))
		}
	}
	return deleted, err
}

// DeleteGroups deletes groups, and returns those that existed.
func (c *Client) DeleteGroups(ctx context.Context, groups ...string) (deleted []string, err error) {
	if len(groups) == 0 {
		return nil, nil
	}
	responses, err := c.admin.DeleteGroups(ctx, groups...)
	for _, r := range responses.Sorted() {
		switch {
		case r.Err == nil:
			deleted = append(deleted, r.Group)
		case !errors.Is(r.Err, kerr.GroupIDNotFound):
			err = errors.Join(err, fmt.Errorf("deleting group %s: %w", r.Group, needs("Delete", r.Err)))
		}
	}
	return deleted, err
}

// Groups returns the hosts of the members of each existing group that is either among
// known or has the prefix. Kafka lists only the groups that the user may describe, in
// silence, so the known ones are asked for by name.
func (c *Client) Groups(ctx context.Context, prefix string, known ...string) (map[string][]string, error) {
	listed, err := c.admin.ListGroups(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the consumer groups: %w", classify(err))
	}
	names := slices.DeleteFunc(listed.Groups(), func(name string) bool { return !strings.HasPrefix(name, prefix) || slices.Contains(known, name) })
	described, err := c.admin.DescribeGroups(ctx, append(names, known...)...)
	if err != nil {
		return nil, fmt.Errorf("describing the groups %s*: %w", prefix, needs("Read", err))
	}
	groups := map[string][]string{}
	for name, group := range described {
		switch {
		case errors.Is(group.Err, kerr.GroupIDNotFound), group.Err == nil && group.State == "Dead":
			continue
		case group.Err != nil:
			return nil, fmt.Errorf("describing group %s: %w", name, needs("Read", group.Err))
		}
		groups[name] = nil
		for _, member := range group.Members {
			groups[name] = append(groups[name], strings.TrimPrefix(member.ClientHost, "/"))
		}
	}
	return groups, nil
}

// Remove deletes topics and groups, and ignores those that do not exist.
func (c *Client) Remove(ctx context.Context, topics, groups []string) error {
	_, err := c.DeleteTopics(ctx, topics...)
	// Kafka itself soon forgets an empty group whose topics are gone.
	_, _ = c.DeleteGroups(ctx, groups...)
	return err
}
