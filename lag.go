package shapeloom

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
)

// MeasureLag fills in the lag of s from what its source topic holds now. The options
// carry TLS and SASL. An index that was built from files has no lag, and is left as it is.
func MeasureLag(ctx context.Context, s *index.Status, brokers []string, options ...kgo.Opt) error {
	if s.Built {
		return nil
	}
	cluster := kafka.Config{Brokers: brokers, Options: options}
	if err := cluster.Check(ctx); err != nil {
		return err
	}
	client, err := cluster.Connect("status")
	if err != nil {
		return err
	}
	defer client.Close()
	topic, err := client.Topic(ctx, s.Topic)
	if err != nil {
		return err
	}
	if !topic.MayHaveID(s.TopicID) {
		return fmt.Errorf("topic %s has the id %s, not %s: it was recreated, or this is another cluster", s.Topic, topic.ID, s.TopicID)
	}
	held, err := client.Offsets(ctx, topic)
	if err == nil {
		s.SetLag(held)
	}
	return err
}
