// Package testkafka gives tests a Kafka to talk to. SHAPELOOM_TEST_KAFKA chooses
// it: unset for the embedded broker, or the address of a running cluster.
// It knows nothing of shapeloom's own topics.
package testkafka

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

const (
	variable = "SHAPELOOM_TEST_KAFKA"
	timeout  = 3 * time.Minute
)

// Embedded reports whether Brokers gives the embedded broker rather than Apache Kafka.
func Embedded() bool { return os.Getenv(variable) == "" }

// Brokers returns the addresses of a cluster that lasts as long as the test.
// Other tests may share it, so names must be unique.
func Brokers(t testing.TB) []string {
	t.Helper()
	if !Embedded() {
		return strings.Split(os.Getenv(variable), ",")
	}
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1), kfake.DataDir(t.TempDir()), kfake.GroupMinSessionTimeout(100*time.Millisecond))
	if err != nil {
		t.Fatalf("starting the embedded broker: %v", err)
	}
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()
}

// Topic creates a topic with a new name and the cluster's default replication,
// and returns once each partition can be read. configs may be nil.
func Topic(t testing.TB, brokers []string, partitions int, configs map[string]string) string {
	t.Helper()
	admin := newAdmin(t, brokers)
	defer admin.Close()
	name, values := "test-"+manifest.NewID(), map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	if _, err := admin.CreateTopic(t.Context(), int32(partitions), -1, values, name); err != nil {
		t.Fatalf("creating topic %s: %v", name, err)
	}
	err := await(t.Context(), func(ctx context.Context) error {
		ends, err := admin.ListEndOffsets(ctx, name)
		if err == nil && len(ends[name]) < partitions {
			err = errors.New("some partitions are missing")
		}
		return errors.Join(err, ends.Error())
	})
	if err != nil {
		t.Fatalf("waiting for topic %s: %v", name, err)
	}
	return name
}

func newAdmin(t testing.TB, brokers []string) *kadm.Client {
	t.Helper()
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	return admin
}

// await polls, since Kafka does not announce that it is ready.
func await(ctx context.Context, ready func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return struct{}{}, ready(attempt)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(timeout))
	return err
}
