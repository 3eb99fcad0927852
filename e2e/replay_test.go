package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

func (w *world) replay(options shapeloom.Options, from, to string) (shapeloom.Result, error) {
	w.must(options.From.UnmarshalText([]byte(from)))
	w.must(options.To.UnmarshalText([]byte(to)))
	options.Interval = 0
	return shapeloom.Replay(w.ctx, options)
}

// expire does to a partition what retention would.
func (w *world) expire(partition int32, before int64) {
	w.Helper()
	w.remember()
	deleted, err := w.admin.DeleteRecords(w.ctx, kadm.Offsets{w.topic: {partition: {Topic: w.topic, Partition: partition, At: before}}})
	w.must(err)
	w.must(deleted.Error())
}

func TestReplayIntoANewIndexByOffsets(t *testing.T) {
	w := newWorld(t, 2)
	w.send(600)
	_, err := w.replay(w.options(), "0:10", "")
	w.mustFail(err, "leaves out partition 1")
	_, err = w.replay(w.options(), "0:10,1:0", "0:5,1:9")
	w.mustFail(err, "lies before")
	_, err = w.replay(w.options(), "0:10,1:0", "0:500,1:9")
	w.mustFail(err, "ends at offset 300")

	_, err = w.replay(w.options(), "0:10,1:75", "0:120,1:76")
	w.must(err)
	wanted := manifest.Ranges{0: {Start: 10, End: 120}, 1: {Start: 75, End: 76}}
	w.checkRanges(func(at place) bool { return wanted[at.partition].Holds(at.offset) })

	// A wider replay then extends it both ways.
	_, err = w.replay(w.options(), "earliest", "latest")
	w.must(err)
	w.check()
}

func TestReplayIntoANewIndexByTime(t *testing.T) {
	w := newWorld(t, 2)
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	for i := range 40 {
		record := w.feature(i % 2)
		record.Timestamp = start.Add(time.Duration(i) * time.Minute)
		w.produce(record)
	}
	_, err := w.replay(w.options(), start.Add(10*time.Minute).Format(time.RFC3339), start.Add(30*time.Minute).Format(time.RFC3339))
	w.must(err)
	w.checkRanges(func(at place) bool { return at.offset >= 5 && at.offset < 15 })
}

func TestRunFrom(t *testing.T) {
	w := newWorld(t, 2)
	w.send(100)
	options := w.options()
	options.From = schemas.Latest()
	w.mustCatchUp(options)
	w.send(100)
	w.mustCatchUp(options)
	options.From = schemas.Earliest()
	_, err := w.catchUp(options)
	w.mustFail(err, "started from latest")
	w.checkRanges(func(at place) bool { return at.offset >= 50 })
}

func TestReplayBesideADeploymentAndAReader(t *testing.T) {
	w := newWorld(t, 2)
	p := w.start(w.options())
	for range 5 {
		w.send(300)
		w.caughtUp()
	}
	reader, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer reader.Close()

	replayed := make(chan error)
	go func() {
		options := w.options()
		options.From, options.To = schemas.AtOffsets(map[int32]schemas.Offset{0: 100}), schemas.AtOffsets(map[int32]schemas.Offset{0: 600})
		options.Interval = 0
		r, err := shapeloom.Replay(w.ctx, options)
		if err == nil && (r.NewRows != 460 || r.NewRejects != 20) {
			err = fmt.Errorf("the replay gave %+v", r)
		}
		replayed <- err
	}()
	w.send(300)
	w.must(<-replayed)
	w.send(300)
	w.caughtUp()

	rows := 0
	for _, err := range reader.Rows(w.ctx, index.Query{}) {
		w.must(err)
		rows++
	}
	if rows != 5*288 {
		t.Errorf("the reader's version has %d rows, want %d", rows, 5*288)
	}
	w.must(p.stop())
	w.check()
}

func TestReplayCorrectsASetting(t *testing.T) {
	w := newWorld(t, 1)
	var records []*kgo.Record
	for i := range 100 {
		records = append(records, &kgo.Record{Value: fmt.Appendf(nil, `{"east":%d,"north":5}`, i)})
	}
	w.produce(records...)
	swapped := w.options()
	swapped.Format = schemas.Format{Name: "json", X: "north", Y: "east"}
	if r := w.mustCatchUp(swapped); r.Rows != 91 || r.Rejects != 9 {
		t.Fatalf("with x and y swapped: %+v", r)
	}

	useless := w.options()
	useless.Format.Name = "wkb"
	_, err := w.replay(useless, "earliest", "")
	w.mustFail(err, "nothing was replayed", "no record could be read")

	right := w.options()
	right.Format = schemas.Format{X: "east", Y: "north"}
	before := w.head().Version
	r, err := w.replay(right, "0:50", "")
	if w.must(err); r.Rows != 100 || r.Rejects != 0 || r.NewRows != 50 || r.Version != before+1 {
		t.Fatalf("after the replay: %+v", r)
	}

	// The corrected setting holds from now on.
	w.produce(&kgo.Record{Value: []byte(`{"east":100,"north":5}`)})
	w.mustCatchUp(w.options())
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	if n, err := x.Count(w.ctx, index.Query{Window: &schemas.Box{MinX: 50, MinY: 5, MaxX: 100, MaxY: 5}}); n != 51 {
		t.Errorf("%d corrected rows, want 51 (%v)", n, err)
	}
	w.verify()
}

func TestReplayChangesTheCRSOnlyOfAWholeIndex(t *testing.T) {
	w := newWorld(t, 1)
	w.send(100)
	w.mustCatchUp(w.options())
	options := w.options()
	options.CRS = "EPSG:3857"
	_, err := w.replay(options, "0:50", "")
	w.mustFail(err, "replay the whole index")
	r, err := w.replay(options, "earliest", "")
	if w.must(err); r.CRS != options.CRS {
		t.Errorf("the CRS is %s", r.CRS)
	}
	w.check()
}

func TestReplayNeverDeletesTheOnlyCopy(t *testing.T) {
	w := newWorld(t, 1)
	w.send(200)
	w.mustCatchUp(w.options())
	w.expire(0, 100)
	for _, from := range []string{"0:50", "2001-01-01T00:00:00Z"} {
		_, err := w.replay(w.options(), from, "")
		w.mustFail(err, "starts at offset 100")
	}
	_, err := w.replay(w.options(), "earliest", "")
	w.must(err)
	w.check()
}

func TestReplayNoticesRecordsThatCompactionRemoved(t *testing.T) {
	broker := startOwnBroker(t, t.TempDir())
	w := newWorldOn(t, broker.ListenAddrs(), 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "1"})
	for i := range 60 {
		record := w.feature(0)
		if i >= 10 && i <= 30 {
			record.Key = []byte("same")
		}
		w.produce(record)
	}
	w.mustCatchUp(w.options())
	_, err := w.replay(w.options(), "earliest", "")
	w.must(err) // nothing is lost yet

	broker.Compact()
	altered, err := w.admin.AlterTopicConfigs(w.ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, w.topic)
	w.must(errors.Join(err, altered[0].Err))
	w.produce(w.feature(0))
	for _, to := range []string{"", "0:30"} {
		_, err = w.replay(w.options(), "earliest", to)
		w.mustFail(err, "20 stored rows", "--allow-compacted")
	}
	_, err = w.replay(w.options(), "0:30", "")
	if w.must(err); len(w.rows()) != 60 {
		t.Fatalf("%d rows are left", len(w.rows()))
	}
	options := w.options()
	options.AllowCompacted = true
	r, err := w.replay(options, "earliest", "")
	if w.must(err); r.Rows != 40 {
		t.Errorf("%+v", r)
	}
	w.verify()
}

func TestReplayTakesNoMarkerForALostRecord(t *testing.T) {
	w := newWorld(t, 1)
	producer := w.newClient(kgo.TransactionalID(w.topic))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		w.must(producer.BeginTransaction())
		w.must(producer.ProduceSync(w.ctx, w.feature(0), w.feature(0)).FirstErr())
		w.must(producer.EndTransaction(w.ctx, end))
	}
	w.until("the markers are written", func() bool {
		_, ends := w.stable()
		return ends[w.topic][0].Offset == 9
	})
	w.mustCatchUp(w.options())
	_, err := w.replay(w.options(), "earliest", "")
	w.must(err)
	w.check()
}

func TestReplayTurnsManyRowsIntoRejectsOnlyIfAsked(t *testing.T) {
	for name, texts := range map[string]int{"one record parses": 1, "as many as before parse": 100} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			records := make([]*kgo.Record, 100+texts)
			for i := range records {
				records[i] = &kgo.Record{Value: []byte("POINT (1 2)")}
				if i < 100 {
					records[i] = w.feature(0)
				}
			}
			w.produce(records...)
			w.mustCatchUp(w.options())
			options := w.options()
			options.Format.Name, options.Retention = "wkt", time.Minute
			_, err := w.replay(options, "earliest", "")
			if w.mustFail(err, "100 of the range's 100 rows", "--allow-rejects"); len(w.rows()) != 100 || w.head().Settings.Format.Name != "geojson" {
				t.Fatal("the refused replay changed the index")
			}
			options.AllowRejects = true
			r, err := w.replay(options, "earliest", "")
			if w.must(err); r.Rows != int64(texts) || time.Duration(w.head().Settings.Retention) != time.Minute {
				t.Errorf("%+v, with %+v", r, w.head().Settings)
			}
		})
	}
}

func TestAWrongGeometryCanBeUnset(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(&kgo.Record{Value: []byte(`{"lon":1,"lat":2,"home":"POINT (3 4)"}`)})
	options := w.options()
	options.Format = schemas.Format{Name: "json", Geometry: "home"}
	w.mustCatchUp(options)
	options.Format, options.Unset = schemas.Format{}, []string{"geometry"}
	_, err := w.replay(options, "earliest", "")
	w.must(err)
	if x, y, _ := w.rows()[place{}].Point(); x != 1 || y != 2 || w.head().Settings.Format.Geometry != "" {
		t.Errorf("the point is at %v, %v", x, y)
	}
}

func TestAFailedReplayIntoANewIndexIsFinishedByRunningItAgain(t *testing.T) {
	w := newWorld(t, 2)
	w.send(100)
	options := w.options()
	options.Format.Name = "wkb"
	_, err := w.replay(options, "earliest", "")
	w.mustFail(err, "no record could be read")
	options.Format.Name = "geojson"
	_, err = w.replay(options, "earliest", "")
	w.must(err)
	w.check()
}

func TestAReplayIsNeverDoneByAnotherMapper(t *testing.T) {
	w := newWorld(t, 1)
	w.send(100)
	p := w.start(w.options())
	w.caughtUp()
	options := w.options()
	options.Mapper = funcMapper{}.make
	_, err := w.replay(options, "earliest", "")
	w.mustFail(err, "another Mapper")
	w.send(100)
	w.caughtUp()
	w.must(p.stop())
	w.check()
}
