package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

func TestRunResumesWhereTheIndexEnds(t *testing.T) {
	w := newWorld(t, 3)
	w.send(1000)
	if r := w.mustCatchUp(w.options()); r.NewRows != 960 || r.NewRejects != 20 || r.Tombstones != 20 || r.Cells < 2 {
		t.Errorf("first run: %+v", r)
	}
	w.send(10)
	if r := w.mustCatchUp(shapeloom.Options{Index: w.index, Brokers: w.brokers}); r.NewRows != 10 || r.NewRejects != 0 {
		t.Errorf("second run: %+v", r)
	}
	before := w.head().Version
	if r := w.mustCatchUp(w.options()); r.Version != before {
		t.Errorf("a run with nothing to do made version %d", r.Version)
	}
	w.check()
}

func TestRecordsFromLibrdkafka(t *testing.T) {
	w := newWorld(t, 3)
	for run, codec := range []string{"lz4", "zstd"} {
		testenv.Python(t, "testdata/produce.py", strings.Join(w.brokers, ","), w.topic, codec, strconv.Itoa(run*2000), "2000")
		w.mustCatchUp(w.options())
	}
	if w.check(); len(w.rows()) != 4000 {
		t.Errorf("%d rows, want 4000", len(w.rows()))
	}
}

func TestUpkeepKeepsTheIndexInShape(t *testing.T) {
	w := newWorld(t, 2)
	options := w.options()
	options.Retention = 1
	p := w.start(options)
	for range 40 {
		w.send(50)
		w.caughtUp()
		perCell := map[manifest.CellID]int{}
		for _, s := range w.head().Segments {
			perCell[s.Cell]++
			if s.Cell >= 0 && perCell[s.Cell] > 8 || s.Weight > 2*options.CellSize {
				t.Fatalf("cell %d has %d segments, one of weight %d", s.Cell, perCell[s.Cell], s.Weight)
			}
		}
	}
	head := w.head()
	if len(head.Layout.Cells) < 4 || len(head.Rejects) > 8 {
		t.Errorf("%d cells and %d segments of rejects", len(head.Layout.Cells), len(head.Rejects))
	}
	names := protocol.NamesOf(head.Settings.ID)
	w.until("retired files, the log and our topics are trimmed", func() bool {
		files, err := w.store().List(w.ctx, "", "v")
		w.must(err)
		log, err := w.store().List(w.ctx, "_delta_log", "")
		w.must(err)
		starts, err := w.admin.ListStartOffsets(w.ctx, names.Shuffle, names.Control)
		w.must(err)
		ends, err := w.admin.ListEndOffsets(w.ctx, names.Shuffle, names.Control)
		w.must(err)
		return len(files) == len(head.Segments) && len(log) < 10 &&
			starts[names.Shuffle][1].Offset == ends[names.Shuffle][1].Offset && starts[names.Control][0].Offset > 40
	})
	w.until("the group's offsets show no lag", func() bool {
		offsets, err := w.admin.FetchOffsets(w.ctx, names.Lag)
		return err == nil && offsets[w.topic][0].At == 1000 && offsets[w.topic][1].At == 1000
	})
	w.must(p.stop())
	w.check()
}

func TestRolesStartInAnyOrder(t *testing.T) {
	w := newWorld(t, 4)
	w.send(300)
	var all []*process
	for _, role := range []shapeloom.Role{shapeloom.Reducer, shapeloom.Partitioner, shapeloom.Reducer, shapeloom.Partitioner, shapeloom.Committer, shapeloom.Committer} {
		options := w.options()
		options.Roles = role
		all = append(all, w.start(options))
	}
	w.caughtUp()
	for _, i := range []int{0, 1, 4} {
		w.must(all[i].stop())
		w.send(300)
		w.caughtUp()
	}
	w.must(all[5].stop())
	w.check()
}

func TestSeveralIndexesFollowOneTopic(t *testing.T) {
	w := newWorld(t, 2)
	w.send(200)
	other := *w
	other.index = newIndex(t)
	first, second := w.start(w.options()), w.start(other.options())
	w.send(200)
	w.caughtUp()
	other.caughtUp()
	w.must(first.stop())
	w.must(second.stop())
	w.check()
	other.check()
}

func TestPartitionsIdleEmptyAndAdded(t *testing.T) {
	w := newWorld(t, 3)
	p := w.start(w.options())
	w.caughtUp()
	w.produce(w.feature(1))
	w.caughtUp()
	if v := w.head().Version; v != 1 {
		t.Errorf("one record made version %d", v)
	}
	added, err := w.admin.UpdatePartitions(w.ctx, 5, w.topic)
	w.must(err)
	w.must(added.Error())
	w.partitions = 5
	w.stable()
	w.connect()
	w.produce(w.feature(4))
	w.caughtUp()
	w.send(100)
	w.caughtUp()
	w.must(p.stop())
	w.check()
}

func TestOddRanges(t *testing.T) {
	w := newWorld(t, 1)
	tombstone := func() *kgo.Record { return &kgo.Record{Key: []byte("k")} }
	p := w.start(w.options())
	for _, records := range [][]*kgo.Record{
		{tombstone(), tombstone()},
		{w.record(0, "null")},
		{w.feature(0)},
		{{Value: []byte("garbage")}, {Value: []byte("{")}},
		{tombstone()},
	} {
		w.produce(records...)
		w.caughtUp()
	}
	w.must(p.stop())
	w.check()
}

func TestTransactions(t *testing.T) {
	w := newWorld(t, 2)
	producer := w.newClient(kgo.TransactionalID(w.topic))
	begin := func(n int) {
		w.must(producer.BeginTransaction())
		for range n {
			w.must(producer.ProduceSync(w.ctx, w.feature(0)).FirstErr())
		}
	}
	end := func(how kgo.TransactionEndTry, marker int64) {
		w.must(producer.EndTransaction(w.ctx, how))
		w.until("the marker is written", func() bool {
			_, ends := w.stable()
			return ends[w.topic][0].Offset > marker
		})
		w.caughtUp()
	}
	p := w.start(w.options())
	begin(3)
	end(kgo.TryCommit, 3)
	begin(4)
	end(kgo.TryAbort, 8)

	// An open transaction holds back its own partition, plain records too, and no other.
	begin(2)
	w.produce(w.feature(0), w.feature(1))
	w.caughtUp()
	if sources := w.head().State.Sources; sources[0].End != 9 || sources[1].End != 1 {
		t.Errorf("with a transaction open, the index is at %+v", sources)
	}
	end(kgo.TryAbort, 12)
	w.must(p.stop())
	if w.check(); len(w.rows()) != 5 {
		t.Errorf("%d rows, want 5", len(w.rows()))
	}
}

func TestSettingsMustAgree(t *testing.T) {
	w := newWorld(t, 1)
	w.send(10)

	typo := w.options()
	typo.Topic += "-typo"
	_, err := w.catchUp(typo)
	w.mustFail(err, "does not exist")
	topics, err := w.admin.ListTopics(w.ctx, typo.Topic)
	if w.must(err); topics.Has(typo.Topic) {
		t.Error("a typo created a topic")
	}

	wrong := w.options()
	wrong.Format.Name = "wkb"
	if r := w.mustCatchUp(wrong); r.Rows != 0 || r.Rejects != 10 {
		t.Errorf("under the wrong format: %+v", r)
	}

	// No row was committed under the wrong format, so running again mends it.
	right := w.options()
	right.Format.Name = "geojson"
	w.mustCatchUp(right)
	_, err = w.catchUp(wrong)
	w.mustFail(err, "geojson", "replay")
	right.ShufflePartitions++
	_, err = w.catchUp(right)
	w.mustFail(err, "has 3 partitions, not 4")
	w.check()
}

// TestOnS3 runs this package's other tests again, with their indexes on a real S3 server.
func TestOnS3(t *testing.T) {
	if os.Getenv(storeVariable) != "" || !testkafka.Embedded() {
		t.Skip("the suite runs on S3 once, with the embedded broker")
	}
	location := storetest.S3(t)
	suite := exec.CommandContext(t.Context(), os.Args[0], "-test.short", fmt.Sprint("-test.timeout=", 2*giveUp))
	suite.Env = append(os.Environ(), storeVariable+"="+location)
	if out, err := suite.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestRetentionIsKeptWithTheIndex(t *testing.T) {
	w := newWorld(t, 1)
	for _, c := range []struct{ given, want time.Duration }{{720 * time.Hour, 720 * time.Hour}, {0, 720 * time.Hour}, {time.Minute, time.Minute}} {
		w.send(10)
		options := w.options()
		options.Retention = c.given
		if w.mustCatchUp(options); time.Duration(w.head().Settings.Retention) != c.want {
			t.Errorf("given %v, the retention is %v", c.given, w.head().Settings.Retention)
		}
	}
	w.check()
}

func TestADeploymentStopsWhenItsIndexIsReplaced(t *testing.T) {
	w := newWorld(t, 1)
	w.send(10)
	p := w.start(w.options())
	w.caughtUp()
	w.settled()
	_, err := w.build(shapeloom.Options{Overwrite: true}, airports)
	w.must(err)
	w.mustFail(p.wait(), "version log")
}

func TestSegmentsSealedInACopyAreNotCommitted(t *testing.T) {
	w := newWorld(t, 1)
	w.send(100)
	w.mustCatchUp(w.options())
	stray, ours := w.options(), w.options()
	stray.Index, stray.Roles, ours.Roles = newIndex(t), shapeloom.Reducer, shapeloom.Committer|shapeloom.Partitioner
	copied, err := store.Open(w.ctx, stray.Index)
	w.must(err)
	for _, folder := range []string{"_delta_log", "", manifest.RejectsFolder} {
		files, err := w.store().List(w.ctx, folder, "")
		w.must(err)
		for _, file := range files {
			data, err := w.store().Read(w.ctx, file.Name)
			w.must(errors.Join(err, copied.Create(w.ctx, file.Name, data)))
		}
	}

	w.send(100)
	reducer := w.start(stray)
	_, err = w.catchUp(ours)
	w.mustFail(err, "another copy of this index")
	w.must(reducer.stop())
	w.mustCatchUp(w.options())
	w.check()
}
