// Package broker runs a Kafka broker inside the process, on disk. It is not
// crash-safe, so it serves a build and never a deployment.
package broker

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// FetchBytes is the fetch size that suits this broker: it copies an answer again
// for each batch that it adds.
const FetchBytes = 1

// Broker is a running broker. It opens no port, through which any user of the
// machine could read the input; clients speak Kafka to it over pipes in memory.
type Broker struct {
	cluster *kfake.Cluster
	network kfake.VirtualNetwork
}

// Start runs a broker that keeps its topics in dir.
func Start(dir string) (b *Broker, err error) {
	b = &Broker{}
	b.cluster, err = kfake.NewCluster(kfake.Ports(9092), kfake.ListenFn(b.network.Listen), kfake.DataDir(dir))
	if err != nil {
		return nil, fmt.Errorf("starting the embedded broker: %w", err)
	}
	return b, nil
}

// ClientConfig returns the addresses and the options with which a client reaches the broker.
func (b *Broker) ClientConfig() (addrs []string, options []kgo.Opt) {
	return b.cluster.ListenAddrs(), []kgo.Opt{kgo.Dialer(b.network.DialContext)}
}

// Close stops the broker. It syncs the topics that are left, so delete them first.
func (b *Broker) Close() { b.cluster.Close() }
