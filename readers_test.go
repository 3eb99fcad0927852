package shapeloom_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

// outsideCheck is what testdata/readers.py holds other programs to.
type outsideCheck struct {
	Index    string            `json:"index"`
	Features []json.RawMessage `json:"features"`
	// Versions end with the newest.
	Versions []outsideVersion `json:"versions"`
}

type outsideVersion struct {
	Version schemas.Version `json:"version"`
	// Rows is how many of the features the version holds.
	Rows     int                `json:"rows"`
	Segments []manifest.Segment `json:"segments"`
}

// addFeatures appends n features of several geometry and attribute types, whose
// attribute "size" is that text, and returns them.
func (c *outsideCheck) addFeatures(n int, size, more string) []json.RawMessage {
	start := len(c.Features)
	random := rand.New(rand.NewPCG(1, uint64(start)))
	for id := start; id < start+n; id++ {
		x, y := random.Float64()*300-150, random.Float64()*140-70
		geometry := []string{
			fmt.Sprintf(`{"type":"Point","coordinates":[%v,%v]}`, x, y),
			fmt.Sprintf(`{"type":"LineString","coordinates":[[%v,%v],[%v,%v]]}`, x, y, x+1, y-1),
			fmt.Sprintf(`{"type":"Polygon","coordinates":[[[%[1]v,%[2]v],[%[3]v,%[2]v],[%[3]v,%[4]v],[%[1]v,%[2]v]]]}`, x, y, x+2, y+1),
		}[id%3]
		if id%50 < 2 {
			geometry = []string{"null", `{"type":"MultiPolygon","coordinates":[]}`}[id%50]
		}
		c.Features = append(c.Features, fmt.Appendf(nil, `{"type":"Feature","geometry":%s,"properties":{"n":%d,"size":%s,`+
			`"a b,c.d (é);=":"text %[2]d","ok":%[4]t,"seen":"2024-05-06T07:08:09.123456Z","day":"1969-12-31","tags":[1,"x"],"never":null%[5]s}}`,
			geometry, id, size, id%2 == 0, more))
	}
	return c.Features[start:]
}

// note records the index's newest version.
func (c *outsideCheck) note(t *testing.T) *table.Snapshot {
	t.Helper()
	head, err := table.Load(t.Context(), store.NewLocal(c.Index))
	if err != nil {
		t.Fatal(err)
	}
	c.Versions = append(c.Versions, outsideVersion{head.Version, len(c.Features), head.Segments})
	return head
}

func (c *outsideCheck) run(t *testing.T, mode string) {
	t.Helper()
	data, err := json.Marshal(c)
	path := filepath.Join(t.TempDir(), "check.json")
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s", testenv.Python(t, filepath.Join("testdata", "readers.py"), mode, path))
}

func featureSource(features []json.RawMessage) shapeloom.Source {
	return func(ctx context.Context, p *producer.Producer) error {
		for _, feature := range features {
			if err := p.Record(ctx, []byte("key"), feature); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestOutsideReadersOnALiveIndex(t *testing.T) {
	testenv.Python(t, "-c", "") // skip before the work
	ctx, brokers := t.Context(), testkafka.Brokers(t)
	c := outsideCheck{Index: filepath.Join(t.TempDir(), "index")}
	st := store.NewLocal(c.Index)
	options := shapeloom.Options{
		Index: c.Index, Brokers: brokers, Topic: testkafka.Topic(t, brokers, 2, nil),
		CellSize: shapeloom.MinCellSize, ShufflePartitions: 2, UntilCaughtUp: true, Interval: 10 * time.Millisecond,
	}
	commit := func(features ...json.RawMessage) {
		t.Helper()
		_, err := shapeloom.Produce(ctx, shapeloom.ProduceOptions{Brokers: brokers, Topic: options.Topic}, featureSource(features))
		if err == nil {
			_, err = shapeloom.Run(ctx, options)
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	commit(c.addFeatures(400, "1", "")...)
	first := c.note(t)
	commit(append(slices.Clip(c.addFeatures(40, "2", `,"added":"new"`)), []byte("a reject"))...)
	c.note(t)
	for range 9 {
		commit(c.addFeatures(20, "3", "")...)
	}
	if head := c.note(t); !slices.ContainsFunc(first.Segments, func(old manifest.Segment) bool {
		return !slices.ContainsFunc(head.Segments, func(s manifest.Segment) bool { return s.Path == old.Path })
	}) {
		t.Fatal("nothing was compacted")
	}
	narrow := c.note(t).State.Columns
	commit(c.addFeatures(40, "4.5", "")...)
	if widened, _ := c.note(t).State.Columns.Changes(narrow); !widened || len(narrow) <= len(first.State.Columns) {
		t.Fatal("no column was added, or none widened")
	}
	replay := options
	replay.From, replay.UntilCaughtUp, replay.Interval = schemas.Earliest(), false, 0
	if _, err := shapeloom.Replay(ctx, replay); err != nil {
		t.Fatal(err)
	}
	head := c.note(t)
	if checkpoints, _ := filepath.Glob(st.Location("_delta_log/*.checkpoint.parquet")); len(checkpoints) == 0 {
		t.Fatal("no checkpoint was written")
	}
	c.run(t, "log")

	if err := table.NewJanitor(st, 0).Tidy(ctx, head); err != nil {
		t.Fatal(err)
	}
	if _, err := table.LoadVersion(ctx, st, head.Version-1); err == nil {
		t.Fatal("the log was not cleaned up")
	}
	c.Versions = c.Versions[len(c.Versions)-1:]
	commit(c.addFeatures(50, "5", `,"last":true`)...)
	c.note(t)
	c.run(t, "log")
}

func TestOutsideReadersOnABuiltFolder(t *testing.T) {
	testenv.Python(t, "-c", "")
	testenv.Program(t, "ogr2ogr")
	c := outsideCheck{Index: filepath.Join(t.TempDir(), "index")}
	c.addFeatures(900, "1", "")
	c.addFeatures(100, "2.5", `,"added":"new"`)
	var lines bytes.Buffer
	for _, feature := range append(slices.Clip(c.Features), []byte(`{"type":"Feature","geometry":"a reject"}`)) {
		fmt.Fprintf(&lines, "%s\n", feature)
	}
	options := shapeloom.Options{Index: c.Index, CellSize: shapeloom.MinCellSize, Stdin: &lines}
	if _, err := shapeloom.Build(t.Context(), options, shapeloom.Files("-")); err != nil {
		t.Fatal(err)
	}
	if head := c.note(t); len(head.Segments) < 5 || len(head.Rejects) == 0 {
		t.Fatalf("the folder has %d segments, and %d of rejects", len(head.Segments), len(head.Rejects))
	}
	c.run(t, "folder")
}
