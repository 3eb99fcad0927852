package kafka_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// unresponsive accepts connections at an address and never answers.
func unresponsive(t *testing.T, cluster *testkafka.Virtual, address string) string {
	listener := must(cluster.Network.Listen("tcp", address))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = io.Copy(io.Discard, conn) }()
		}
	}()
	return address
}

func TestSeedsThatHangHoldNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := testkafka.StartVirtual(t, kfake.SeedTopics(2, "ships"))
		// The clients have one name and none is closed, as when a session starts over in an outage.
		config := &cluster.Config
		config.Brokers = []string{unresponsive(t, cluster, "localhost:1"), config.Brokers[0], unresponsive(t, cluster, "localhost:2")}
		config.Metrics = prometheus.NewRegistry()
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second) // less than one request's timeout
		defer cancel()
		err := config.Check(ctx)
		for i := 0; i < 5 && err == nil; i++ {
			client := cluster.Connect()
			for j := 0; j < 6 && err == nil; j++ {
				_, err = client.Topic(ctx, "ships")
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestWrongAdvertisedAddressIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := testkafka.StartVirtual(t)
		advertised := unresponsive(t, cluster, "localhost:1")
		cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.MetadataResponse)
			response.Brokers = []kmsg.MetadataResponseBroker{{Host: "localhost", Port: 1}}
			return response, nil, true
		})
		wantError(t, cluster.Config.Check(t.Context()), "advertised.listeners: cannot use Kafka at "+advertised+": no answer")
	})
}
