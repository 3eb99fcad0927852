package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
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

func TestReplayOfACompactedTopicMustBeAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorldOn(t, testkafka.Brokers(t), 1, map[string]string{"cleanup.policy": "compact"})
	w.send(100)
	w.mustCatchUp(w.options())
	options := w.options()
	_, err := w.replay(options, "earliest", "")
	w.mustFail(err, "--allow-compacted")
	options.AllowCompacted = true
	_, err = w.replay(options, "earliest", "")
	w.must(err)
	w.check()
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
