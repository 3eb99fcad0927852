package e2e

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestRetentionOvertakesTheIndex(t *testing.T) {
	w := newWorld(t, 2)
	w.send(100)
	w.mustCatchUp(w.options())
	w.send(100)
	w.expire(1, 80)
	w.mustFail(w.start(w.options()).wait(), "[50, 80)", "partition 1", "--skip-lost")

	options := w.options()
	options.SkipLost = true
	w.mustCatchUp(options)
	lost := schemas.Range{Start: 50, End: 80}
	if gaps := w.head().State.Sources[1].Gaps; len(gaps) != 1 || gaps[0] != lost {
		t.Errorf("gaps %v", gaps)
	}
	w.checkRanges(func(at place) bool { return at.partition == 0 || !lost.Holds(at.offset) })
}

func (w *world) deleteTopics(topics ...string) {
	w.Helper()
	deleted, err := w.admin.DeleteTopics(w.ctx, topics...)
	w.must(err)
	w.must(deleted.Error())
}

func TestSourceTopicRecreated(t *testing.T) {
	w := newWorld(t, 1)
	w.send(100)
	p := w.start(w.options())
	w.caughtUp()
	version := w.head().Version
	w.deleteTopics(w.topic)
	w.until("the topic is created again", func() bool {
		_, err := w.admin.CreateTopic(w.ctx, 1, -1, nil, w.topic)
		return err == nil
	})
	w.stable()
	w.connect()
	w.send(300)

	w.mustFail(p.wait(), w.topic, "was deleted")
	w.mustFail(w.start(w.options()).wait(), "deleted and created again")
	_, err := w.catchUp(w.options())
	w.mustFail(err, "deleted and created again")
	_, err = w.replay(w.options(), "earliest", "")
	w.mustFail(err, "deleted and created again")
	if head := w.head(); head.Version != version || len(w.rows()) != 96 {
		t.Errorf("the index went on to version %d", head.Version)
	}
}

func TestOurTopicsDeleted(t *testing.T) {
	w := newWorld(t, 2)
	w.send(100)
	hold := newHold()
	options := w.options()
	options.Mapper = hold.mapper
	p := w.start(options)
	w.caughtUp()
	names := protocol.NamesOf(w.head().Settings.ID)
	for _, topics := range [][]string{{names.Shuffle}, {names.Control}, {names.Shuffle, names.Control}} {
		// In the middle of a plan.
		held := hold.arm()
		w.send(100)
		w.awaits("a map is under way", held)
		w.deleteTopics(topics...)
		hold.release()
		w.caughtUp()
	}
	w.must(p.stop())
	w.check()
}

// ownBroker is an embedded broker that a test can stop and start on the same port.
type ownBroker struct {
	*kfake.Cluster
	t    *testing.T
	port int
}

func startOwnBroker(t *testing.T, dir string) *ownBroker {
	if !testkafka.Embedded() {
		t.Skip("this test reaches inside the embedded broker")
	}
	t.Parallel()
	b := &ownBroker{t: t}
	b.start(dir)
	_, port, _ := net.SplitHostPort(b.ListenAddrs()[0])
	b.port, _ = strconv.Atoi(port)
	t.Cleanup(func() { b.Close() })
	return b
}

func (b *ownBroker) start(dir string) {
	var err error
	b.Cluster, err = kfake.NewCluster(kfake.Ports(b.port), kfake.DataDir(dir), kfake.GroupMinSessionTimeout(1))
	if err != nil {
		b.t.Fatal(err)
	}
}

func TestBrokerRestart(t *testing.T) {
	dir := t.TempDir()
	broker := startOwnBroker(t, dir)
	w := newWorldOn(t, broker.ListenAddrs(), 2, nil)
	hold := newHold()
	options := w.options()
	options.Mapper = hold.mapper
	p := w.start(options)
	for range 2 {
		held := hold.arm()
		w.send(300)
		w.awaits("a map is under way", held)
		broker.Close()
		hold.release()
		broker.start(dir)
		w.connect()
		w.caughtUp()
	}
	w.must(p.stop())
	w.check()
}

// A write that times out after it applied is sent again, and lands twice.
func TestShuffleWritesDoubled(t *testing.T) {
	broker := startOwnBroker(t, t.TempDir())
	w := newWorldOn(t, broker.ListenAddrs(), 2, nil)
	w.send(100)
	w.mustCatchUp(w.options())
	w.send(500)
	fault := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: protocol.NamesOf(w.head().Settings.ID).Shuffle, Err: kerr.RequestTimedOut, Count: 6})
	w.mustCatchUp(w.options())
	if fault.Hits() == 0 {
		t.Error("no write timed out")
	}
	w.check()
}

func TestSourceLogTruncated(t *testing.T) {
	dir, backup := t.TempDir(), t.TempDir()
	broker := startOwnBroker(t, dir)
	w := newWorldOn(t, broker.ListenAddrs(), 1, nil)
	w.send(50)
	broker.Close()
	w.must(os.CopyFS(backup, os.DirFS(dir)))
	broker.start(dir)
	w.connect()
	w.send(50)
	w.mustCatchUp(w.options())

	broker.Close()
	broker.start(backup)
	w.connect()
	_, err := w.catchUp(w.options())
	w.mustFail(err, "truncated to offset 50", "up to 100")

	// A new leader's records then take the lost offsets.
	broker.ShufflePartitionLeaders()
	w.send(200)
	w.mustFail(w.start(w.options()).wait(), "truncated to offset 50")
}

func TestRangesThatEndInACompactedHole(t *testing.T) {
	var brokers []string
	compact := func() {}
	if testkafka.Embedded() {
		broker := startOwnBroker(t, t.TempDir())
		brokers, compact = broker.ListenAddrs(), broker.Compact
	} else {
		t.Parallel()
		brokers = testkafka.StartApache(t, testkafka.Options{Properties: []string{"log.cleaner.backoff.ms=100"}}).Addrs
	}
	w := newWorldOn(t, brokers, 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
	keyed := func(key string) *kgo.Record {
		record := w.feature(0)
		record.Key = []byte(key)
		return record
	}
	for i := range 5 {
		w.produce(keyed(fmt.Sprint(i)))
	}
	w.until("offsets 5 to 10 are compacted away", func() bool {
		for range 6 {
			w.produce(keyed("same"))
		}
		compact()
		clear(w.source)
		w.remember()
		return w.source[place{0, 5}] == nil && w.source[place{0, 9}] == nil
	})
	_, err := w.replay(w.options(), "earliest", "0:8")
	w.must(err)
	options := w.options()
	options.AllowCompacted = true
	_, err = w.replay(options, "0:8", "0:10")
	if w.must(err); w.head().State.Sources[0].End != 10 {
		t.Errorf("the index is at %+v", w.head().State.Sources)
	}
	w.checkRanges(func(at place) bool { return at.offset < 10 })
}
