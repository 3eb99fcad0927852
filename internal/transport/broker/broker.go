// Package broker runs a Kafka broker inside the process, on disk. It is not
// crash-safe, so it serves a build and never a deployment.
package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"syscall"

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
	disk    diskErrors
}

// Start runs a broker that keeps its topics in dir.
func Start(dir string) (b *Broker, err error) {
	b = &Broker{}
	b.cluster, err = kfake.NewCluster(kfake.Ports(9092), kfake.ListenFn(b.network.Listen), kfake.DataDir(dir), kfake.WithLogger(&b.disk))
	if err != nil {
		return nil, fmt.Errorf("starting the embedded broker: %w", err)
	}
	return b, nil
}

// ClientConfig returns the addresses and the options with which a client reaches the broker.
func (b *Broker) ClientConfig() (addrs []string, options []kgo.Opt) {
	return b.cluster.ListenAddrs(), []kgo.Opt{kgo.Dialer(b.network.DialContext)}
}

// Explain adds the cause to an error of work that used the broker, if the broker's files
// have failed it. Clients are told only UNKNOWN_SERVER_ERROR.
func (b *Broker) Explain(err error) error {
	cause := b.disk.first.Load()
	switch {
	case err == nil || cause == nil:
		return err
	case errors.Is(cause, syscall.EMFILE):
		return fmt.Errorf("the build's scratch files cannot be opened: %w: raise the limit with ulimit -n", cause)
	case errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EDQUOT):
		return fmt.Errorf("the build's scratch files do not fit: %w: free some space, or build on another disk", cause)
	default:
		return fmt.Errorf("the build's scratch files cannot be written: %w, and so: %w", cause, err)
	}
}

// diskErrors is a kfake.Logger, since the log is the only place where kfake names them.
type diskErrors struct{ first atomic.Pointer[fs.PathError] }

func (d *diskErrors) Logf(level kfake.LogLevel, _ string, args ...any) {
	if level > kfake.LogLevelWarn {
		return
	}
	for _, arg := range args {
		err, _ := arg.(error)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			d.first.CompareAndSwap(nil, cause)
		}
	}
}

// Close stops the broker. It syncs the topics that are left, so delete them first.
func (b *Broker) Close() { b.cluster.Close() }
