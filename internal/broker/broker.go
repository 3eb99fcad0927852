// Package broker runs a Kafka broker inside the process, on loopback and on disk.
// It is not crash-safe, so it serves a build and never a deployment.
package broker

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
"github.com/twmb/franz-go/pkg/kgo"
)

// FetchBytes is the fetch size that suits this broker: it copies an answer again
// for each batch that it adds.
const FetchBytes = 1

// Broker is a running broker.
type Broker struct{
cluster *kfake.Cluster
network *kfake.VirtualNetwork
}

func (b *Broker) Options() []kgo.Opt { return []kgo.Opt{kgo.Dialer(b.network.DialContext)} }

// Start runs a broker that keeps its topics in dir.
func Start(dir string) (*Broker, error) {
	network := new(kfake.VirtualNetwork)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(dir), kfake.Ports(9092), kfake.ListenFn(network.Listen))
	if err != nil {
		return nil, fmt.Errorf("starting the embedded broker: %w", err)
	}
	return &Broker{cluster, network}, nil
}

// Addrs returns where the broker listens.
func (b *Broker) Addrs() []string { return b.cluster.ListenAddrs() }

// Close stops the broker. It syncs the topics that are left, so delete them first.
func (b *Broker) Close() { b.cluster.Close() }
