package kafka_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
)

// unresponsive accepts connections and never answers.
func unresponsive(t *testing.T) *net.TCPAddr {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().(*net.TCPAddr)
}

func TestSeedsThatHangHoldNothingUp(t *testing.T) {
	t.Parallel()
	brokers := testkafka.Brokers(t)
	name := testkafka.Topic(t, brokers, 2, nil)
	// The clients have one name and none is closed, as when a session starts over in an outage.
	config := kafka.Config{Brokers: []string{unresponsive(t).String(), brokers[0], unresponsive(t).String()}, Metrics: prometheus.NewRegistry()}
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second) // less than one request's timeout
	defer cancel()
	err := config.Check(ctx)
	for i := 0; i < 5 && err == nil; i++ {
		client, _ := config.Connect("test")
		defer client.Close()
		for j := 0; j < 6 && err == nil; j++ {
			_, err = client.Topic(ctx, name)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestWrongAdvertisedAddressIsNamed(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	advertised := unresponsive(t)
	cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: advertised.IP.String(), Port: int32(advertised.Port)}}
		return response, nil, true
	})
	err = kafka.Config{Brokers: cluster.ListenAddrs()}.Check(t.Context())
	if want := "advertised.listeners: cannot use Kafka at " + advertised.String() + ": no answer"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
