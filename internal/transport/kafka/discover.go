package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
)

// Check reports, within seconds, why the cluster cannot be used.
func (c Config) Check(ctx context.Context) error {
	c.Metrics = nil
	// Under the usual limit, a TLS alert would pass for the length of an answer.
	client, err := c.Connect("check", kgo.BrokerMaxReadBytes(100<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	limited, cancel := context.WithTimeout(ctx, retryTimeout)
	defer cancel()
	reach := func() (cause error) {
		_ = fault.Retry(limited, 0, func() error {
			if err := client.discover(limited); err == nil || cause == nil || limited.Err() == nil {
				cause = err
			}
			return cause
		})
		return cause
	}
	err = reach()
	if err == nil {
		err = reach()
		if err != nil {
			err = fmt.Errorf("Kafka answers, but not at the addresses in its advertised.listeners: %w", err)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// describe asks for metadata, and keeps the client's seeds to the brokers that are
// up. kgo sends a share of its requests to each seed for ever, so one that hangs
// would hold up every plan. If all of them move, the role starts over from Config.
func (c *Client) describe(ctx context.Context, request *kmsg.MetadataRequest) (response *kmsg.MetadataResponse, err error) {
	c.seeding.Lock()
	if !c.discovered {
		err = c.discover(ctx)
	}
	c.seeding.Unlock()
	if err != nil {
		return nil, err
	}
	response, err = request.RequestWith(ctx, c.kgo)
	if err != nil {
		return nil, err
	}
	c.seeding.Lock()
	defer c.seeding.Unlock()
	return response, c.reseed(response)
}

// Brokers returns those that were up when the client last looked up a topic.
func (c *Client) Brokers() []string {
	c.seeding.Lock()
	defer c.seeding.Unlock()
	return c.seeds
}

// discover asks all the seeds at once for the cluster's brokers, and takes the first answer.
func (c *Client) discover(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		*kmsg.MetadataResponse
		err error
	}
	addresses, answers := c.seeds, make(chan answer, len(c.seeds))
	for i, seed := range c.kgo.SeedBrokers() {
		go func() {
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{} // nil means all
			response, err := request.RequestWith(ctx, seed)
			if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
				err = errors.New("no answer")
			} else if errors.Is(err, kerr.IllegalSaslState) {
				err = fmt.Errorf("that listener takes no login: %w", err)
			}
			if err != nil {
				err = fmt.Errorf("cannot use Kafka at %s: %w", addresses[i], classify(err))
			}
			answers <- answer{response, err}
		}()
	}
	var causes error
	for range addresses {
		a := <-answers
		if a.err == nil {
			return c.reseed(a.MetadataResponse)
		}
		causes = errors.Join(causes, a.err)
	}
	return causes
}

func (c *Client) reseed(response *kmsg.MetadataResponse) error {
	var up []string
	for _, broker := range response.Brokers {
		up = append(up, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	slices.Sort(up)
	c.discovered = c.discovered || len(up) > 0
	if len(up) == 0 || slices.Equal(up, c.seeds) {
		return nil
	}
	c.seeds = up
	return c.kgo.UpdateSeedBrokers(up...)
}
