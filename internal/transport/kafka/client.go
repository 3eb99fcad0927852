// Package kafka is the little of Kafka that the roles need: topics, bounded
// reads, stamped writes and group membership. It knows nothing of plans or shapes.
package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"

	"github.com/shapeloom/shapeloom/internal/fault"
)

// retryTimeout is how long one operation retries before it reports an outage.
const retryTimeout = 10 * time.Second

const (
	defaultFetchBytes = 4 << 20
	defaultQueueBytes = 16 << 20
)

// Config says how to reach a cluster.
type Config struct {
	Brokers []string
	// Options carry TLS and SASL.
	Options []kgo.Opt
	// FetchBytes is how much one fetch asks for. The default is 4 MiB.
	FetchBytes int32
	// QueueBytes is how much may wait to be written. The default is 16 MiB.
	QueueBytes int
	// Metrics, if set, takes each client's own.
	Metrics prometheus.Registerer
}

// Within returns c with the sizes that are unset fitted to a budget of memory, which that many Readers share.
func (c Config) Within(memory int64, readers int) Config {
	c.FetchBytes = cmp.Or(c.FetchBytes, int32(min(max(memory/int64(readers)/16, minDecodeBytes), defaultFetchBytes)))
	c.QueueBytes = cmp.Or(c.QueueBytes, int(min(max(memory/2, 4*maxValue), defaultQueueBytes)))
	return c
}

// Client is a connection to a cluster, safe for concurrent use.
type Client struct {
	kgo        *kgo.Client
	admin      *kadm.Client
	fetchBytes int32
	quota      *quota
	closing    sync.Once
	// compared has the last comparison of each topicPartition.
	compared sync.Map
	// epochsFailed is when the brokers last failed to answer OffsetForLeaderEpoch.
	epochsFailed atomic.Pointer[time.Time]

	// seeds are the addresses that kgo falls back on, and discovered says that they came from the cluster.
	seeding    sync.Mutex
	seeds      []string
	discovered bool
}

// Connect returns a client, which dials on first use. Its name labels its metrics.
func (c Config) Connect(name string, extra ...kgo.Opt) (*Client, error) {
	quota := newQuota(name)
	options := append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("shapeloom-" + name),
		kgo.DialTimeout(5 * time.Second),
		kgo.RetryTimeout(retryTimeout / 2),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*50*time.Millisecond, time.Second) }),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
		// One source record may be a whole coastline.
		kgo.BrokerMaxReadBytes(1 << 30),
		// Stamps do the work of idempotence, and without it a write can be abandoned.
		kgo.DisableIdempotentWrite(),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.MaxBufferedBytes(cmp.Or(c.QueueBytes, defaultQueueBytes)),
		// Under a produce quota a record may wait for long, so tries are limited and not time,
		// and a request is kept small, since the pause after it grows with its size.
		kgo.RecordRetries(30),
		kgo.BrokerMaxWriteBytes(4 << 20),
		kgo.WithHooks(quota),
	}, c.Options...)
	if c.Metrics != nil {
		replacingRegisterer{c.Metrics}.MustRegister(quota.paused)
		options = append(options, kgo.WithHooks(
			kprom.NewMetrics("shapeloom", kprom.Subsystem("kafka"), kprom.Registerer(replacingRegisterer{c.Metrics}),
				kprom.WithStaticLabel(prometheus.Labels{"client": name}))))
	}
	client, err := kgo.NewClient(append(options, extra...)...)
	if err != nil {
		return nil, fault.Permanent(err)
	}
	return &Client{kgo: client, admin: kadm.NewClient(client), fetchBytes: cmp.Or(c.FetchBytes, defaultFetchBytes), quota: quota, seeds: c.Brokers}, nil
}

// Close ends the client's connections, and fails the writes that are queued.
func (c *Client) Close() { c.closing.Do(c.kgo.Close) }

// replacingRegisterer lets each client's metrics replace those of the last with its name,
// which may still be closing, and keeps them on show in between.
type replacingRegisterer struct{ prometheus.Registerer }

func (s replacingRegisterer) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		s.Registerer.Unregister(c)
		s.Registerer.MustRegister(c)
	}
}

func (replacingRegisterer) Unregister(prometheus.Collector) bool { return false }

// classify marks the errors that only an operator can cure.
func classify(err error) error {
	for _, denial := range []error{
		kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
		kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.InvalidSessionTimeout, kerr.InvalidTopicException, kerr.InvalidConfig, kerr.PolicyViolation,
	} {
		if errors.Is(err, denial) {
			return fault.Permanent(err)
		}
	}
	return err
}

// needs classifies the error of a request that takes an ACL, which Kafka's denial does not name.
func needs(operation string, err error) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) {
		err = fmt.Errorf("no ACL allows %s on it: %w", operation, err)
	}
	return classify(err)
}
