package shapeloom

import (
	"context"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/producer"
)

// Source publishes shapes.
type Source func(context.Context, *producer.Producer) error

// Files is the Source of files, folders, and "-" for standard input. They must stay
// as they are until the call that takes the Source returns.
func Files(paths ...string) Source {
	return func(ctx context.Context, p *producer.Producer) error { return p.FilesInPlace(ctx, paths...) }
}

// ProduceOptions configure Produce.
type ProduceOptions struct {
	producer.Options
	// Create, unless 0, is the partition count with which a missing topic is created.
	Create int32
}

// Produce publishes source to a topic. After an error, it says how much Kafka has.
func Produce(ctx context.Context, options ProduceOptions, source Source) (sent producer.Sent, err error) {
	if err := options.Input.Validate(); err != nil {
		return sent, optionsError{err}
	}
	config := kafka.Config{Brokers: options.Brokers, Options: options.Kafka}
	if err := config.Check(ctx); err != nil {
		return sent, err
	}
	client, err := config.Connect("setup")
	if err != nil {
		return sent, err
	}
	defer client.Close()
	if options.Create > 0 {
		_, err = client.Ensure(ctx, options.Topic, options.Create, nil)
	} else {
		_, err = client.Topic(ctx, options.Topic)
	}
	if options.Create <= 0 && errors.Is(err, kafka.ErrNoTopic) {
		return sent, fmt.Errorf("topic %s does not exist: check its name, or pass --create PARTITIONS", options.Topic)
	}
	if err != nil {
		return sent, err
	}
	publisher, err := producer.New(ctx, options.Options)
	if err != nil {
		return sent, err
	}
	return source.publish(ctx, publisher)
}

// publish runs s, and closes publisher.
func (s Source) publish(ctx context.Context, publisher *producer.Producer) (producer.Sent, error) {
	failed := s(ctx, publisher)
	sent, err := publisher.Close(ctx)
	if failed != nil {
		return sent, failed
	}
	return sent, err
}
