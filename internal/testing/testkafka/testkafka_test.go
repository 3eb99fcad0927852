package testkafka_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

func connect(t *testing.T, brokers []string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(brokers...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// transact writes one record in a transaction, and ends it as told.
func transact(t *testing.T, brokers []string, topic, value string, end kgo.TransactionEndTry) {
	t.Helper()
	client := connect(t, brokers, kgo.DefaultProduceTopic(topic), kgo.TransactionalID(topic+value))
	err := client.BeginTransaction()
	if err == nil {
		err = client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr()
	}
	if err == nil {
		err = client.EndTransaction(t.Context(), end)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func firstValue(t *testing.T, brokers []string, topic string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fetches := connect(t, brokers, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())).PollRecords(ctx, 1)
	if err := fetches.Err(); err != nil {
		t.Fatal(err)
	}
	return string(fetches.Records()[0].Value)
}

func TestBrokersServeTransactions(t *testing.T) {
	brokers := testkafka.Brokers(t)
	topic := testkafka.Topic(t, brokers, 1, map[string]string{"retention.ms": "3600000"})
	transact(t, brokers, topic, "aborted", kgo.TryAbort)
	transact(t, brokers, topic, "committed", kgo.TryCommit)
	if got := firstValue(t, brokers, topic); got != "committed" {
		t.Fatalf("read %q", got)
	}
}

func TestRestartedNodeKeepsItsData(t *testing.T) {
	cluster := testkafka.StartApache(t, testkafka.Options{Properties: []string{"broker.session.timeout.ms=4000"}})
	topic := testkafka.Topic(t, cluster.Addrs, 1, nil)
	if err := connect(t, cluster.Addrs).ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("kept")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	cluster.Restart(1)
	if got := firstValue(t, cluster.Addrs, topic); got != "kept" {
		t.Fatalf("read %q", got)
	}
	if out := testkafka.Tool(t, "topics", "--bootstrap-server", cluster.Addrs[0], "--list"); !strings.Contains(out, topic) {
		t.Fatalf("kafka-topics lists %q", out)
	}
}
