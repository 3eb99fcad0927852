package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// limitedCluster has an index follow a cluster that lacks something, on synctest's clock.
type limitedCluster struct {
	*testkafka.Virtual
	t     *testing.T
	index string
	sent  int
}

func withLimitedCluster(t *testing.T, versions *kversion.Versions, test func(*limitedCluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &limitedCluster{t: t, index: filepath.Join(t.TempDir(), "index")}
		c.Virtual = testkafka.StartVirtual(t, kfake.MaxVersions(versions))
		c.create("delete")
		test(c)
	})
}

func (c *limitedCluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *limitedCluster) create(policy string) {
	_ = c.DeleteTopic("ships") // absent the first time
	c.must(c.CreateTopic("ships", 1, map[string]string{"cleanup.policy": policy}))
}

// send publishes points whose keys count from 0, each in a batch of its own.
func (c *limitedCluster) send(count int) {
	producer := c.Plain(kgo.DefaultProduceTopic("ships"))
	for i := range count {
		c.sent++
		c.Produce(c.t.Context(), producer, &kgo.Record{Key: fmt.Append(nil, i), Value: fmt.Appendf(nil, `{"type":"Point","coordinates":[%d,1]}`, c.sent)})
	}
}

func (c *limitedCluster) run(ctx context.Context, untilCaughtUp bool) (shapeloom.Result, error) {
	return shapeloom.Run(ctx, shapeloom.Options{
		Index: c.index, Topic: "ships", Brokers: c.Config.Brokers, Kafka: c.Config.Options,
		UntilCaughtUp: untilCaughtUp, ShufflePartitions: 1, Log: slog.New(slog.DiscardHandler),
	})
}

func (c *limitedCluster) wantRows(rows int64) {
	c.t.Helper()
	if result, err := c.run(c.t.Context(), true); err != nil || result.Rows != rows {
		c.t.Fatalf("got %d rows and %v, want %d", result.Rows, err, rows)
	}
}

func (c *limitedCluster) wantStop(cause string) {
	c.t.Helper()
	if _, err := c.run(c.t.Context(), true); err == nil || !strings.Contains(err.Error(), cause) {
		c.t.Errorf("got %v, want %q", err, cause)
	}
}

func withoutEpochs(versions *kversion.Versions) *kversion.Versions {
	versions.SetMaxKeyVersion(int16(kmsg.OffsetForLeaderEpoch), -1)
	return versions
}

func TestRecreatedTopicIsNoticedWithoutIDs(t *testing.T) {
	for _, versions := range []*kversion.Versions{kversion.V2_4_0(), withoutEpochs(kversion.V2_7_0())} {
		for count, cause := range map[int]string{3: "truncated to offset 3", 5: "created again", 9: "created again"} {
			withLimitedCluster(t, versions, func(c *limitedCluster) {
				c.send(5)
				c.wantRows(5)
				c.create("delete")
				c.send(count)
				c.wantStop(cause)
			})
		}
	}
}

func TestTransactionMarkerInPlaceOfTheLastRecordIsNoticed(t *testing.T) {
	withLimitedCluster(t, kversion.V2_7_0(), func(c *limitedCluster) {
		c.send(2)
		c.wantRows(2)
		c.create("delete")
		producer := c.Plain(kgo.DefaultProduceTopic("ships"), kgo.TransactionalID("a"))
		c.must(producer.BeginTransaction())
		c.Produce(c.t.Context(), producer, kgo.StringRecord("aborted"))
		c.must(producer.EndTransaction(c.t.Context(), kgo.TryAbort))
		c.send(3)
		c.wantStop("holds another record at offset 1")
	})
}

func TestCompactionAndRetentionAreNoRecreation(t *testing.T) {
	withLimitedCluster(t, withoutEpochs(kversion.V2_7_0()), func(c *limitedCluster) {
		c.create("compact")
		c.Produce(c.t.Context(), c.Plain(), &kgo.Record{Topic: "ships", Key: []byte("stays"), Value: []byte(`{"type":"Point","coordinates":[0,0]}`)})
		c.send(5)
		c.wantRows(6)
		c.send(7)
		c.Compact()
		c.wantRows(13)
		c.send(2)
		c.must(c.DeleteRecords("ships", 0, 13))
		c.wantRows(15)
	})
}

func TestClusterThatGainsTopicIDsGoesOn(t *testing.T) {
	withLimitedCluster(t, kversion.Stable(), func(c *limitedCluster) {
		// A client that asks for old metadata sees no ids, though it may fetch by id.
		upgraded, old := c.Config.Options, kversion.Stable()
		old.SetMaxKeyVersion(int16(kmsg.Metadata), 9)
		c.Config.Options = append([]kgo.Opt{kgo.MaxVersions(old)}, upgraded...)
		c.send(5)
		c.wantRows(5)
		c.Config.Options = upgraded
		c.send(5)
		c.wantRows(10)
		c.create("delete")
		c.send(20)
		c.wantStop("holds another record at offset 9")
	})
}

func TestTopicsThatAreBrieflyUnknownEndNothing(t *testing.T) {
	withLimitedCluster(t, kversion.Stable(), func(c *limitedCluster) {
		c.send(5)
		c.wantRows(5)
		ctx, stop := context.WithCancel(c.t.Context())
		defer stop()
		ended := make(chan error, 1)
		// First at the start and then in mid-run, for the source alone and then for all.
		for i, topic := range []string{"ships", "ships", ""} {
			outage := c.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch}, Topic: topic, Err: kerr.UnknownTopicOrPartition, Count: -1,
			})
			if i == 0 {
				go func() {
					_, err := c.run(ctx, false)
					ended <- err
				}()
			}
			time.Sleep(7 * time.Second)
			outage.Remove()
			c.send(5)
			time.Sleep(30 * time.Second)
		}
		if len(ended) > 0 {
			c.t.Fatalf("it ended: %v", <-ended)
		}
		stop()
		c.must(<-ended)
		if result, err := c.run(c.t.Context(), true); err != nil || result.Rows != 20 || result.NewRows != 0 {
			c.t.Errorf("got %+v and %v, want all 20 rows indexed already", result, err)
		}

		c.must(c.DeleteTopic("ships"))
		c.wantStop("was deleted")
	})
}
