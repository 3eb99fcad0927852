package testkafka

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/transport/kafka"
)

// Virtual is an embedded cluster on a network in memory. Inside synctest.Test its
// timeouts take no real time.
type Virtual struct {
	*kfake.Cluster
	Network kfake.VirtualNetwork
	Config  kafka.Config
	t       testing.TB
}

// StartVirtual starts a cluster, of one broker unless the options give more ports.
func StartVirtual(t testing.TB, options ...kfake.Opt) *Virtual {
	t.Helper()
	v := &Virtual{t: t}
	var err error
	v.Cluster, err = kfake.NewCluster(append([]kfake.Opt{kfake.Ports(9092), kfake.ListenFn(v.Network.Listen)}, options...)...)
	if err != nil {
		t.Fatalf("starting the embedded broker: %v", err)
	}
	t.Cleanup(func() {
		v.Close()
		time.Sleep(time.Minute) // on synctest's clock, for the clients' last timers
	})
	v.Config = kafka.Config{Brokers: v.ListenAddrs(), Options: []kgo.Opt{kgo.Dialer(v.Network.DialContext)}}
	return v
}

// Connect returns one of our clients, which lasts as long as the test.
func (v *Virtual) Connect(options ...kgo.Opt) *kafka.Client {
	v.t.Helper()
	client, err := v.Config.Connect("test", options...)
	if err != nil {
		v.t.Fatal(err)
	}
	v.t.Cleanup(client.Close)
	return client
}

// Plain returns an ordinary client, which lasts as long as the test.
func (v *Virtual) Plain(options ...kgo.Opt) *kgo.Client {
	v.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(v.Config.Brokers...), kgo.Dialer(v.Network.DialContext))...)
	if err != nil {
		v.t.Fatal(err)
	}
	v.t.Cleanup(client.Close)
	return client
}

// Produce sends records with an ordinary client, and returns once they are stored.
func (v *Virtual) Produce(ctx context.Context, client *kgo.Client, records ...*kgo.Record) {
	v.t.Helper()
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		v.t.Fatal(err)
	}
}
