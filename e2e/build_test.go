package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

var airports = filepath.Join(testenv.Root(), "examples", "airports.csv")

func (w *world) file(name, content string) string {
	path := filepath.Join(w.TempDir(), name)
	w.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *world) build(options shapeloom.Options, files ...string) (shapeloom.Result, error) {
	options.Index = w.index
	return shapeloom.Build(w.ctx, options, shapeloom.Files(files...))
}

func TestBuildOnTheUsersKafkaLeavesNoTopics(t *testing.T) {
	w := newWorld(t, 1)
	r, err := w.build(shapeloom.Options{Brokers: w.brokers, CellSize: 32 << 10}, airports)
	if w.must(err); r.Rows != 3376 || r.Cells < 8 || r.CRS != schemas.LonLat {
		t.Errorf("%+v", r)
	}
	w.verify()
	prefix := "shapeloom-" + w.head().Settings.ID
	w.until("the build's topics are gone", func() bool {
		topics, err := w.admin.ListTopics(w.ctx)
		return err == nil && !slices.ContainsFunc(topics.Names(), func(name string) bool { return strings.HasPrefix(name, prefix) })
	})
	_, err = w.catchUp(w.options())
	w.mustFail(err, "built from files")
}

func TestBuildReplacesAnIndexOnlyIfAsked(t *testing.T) {
	w := newWorld(t, 1)
	small := w.file("small.csv", "lon,lat\n1,2\n3,x\n")
	_, err := w.build(shapeloom.Options{}, small)
	w.must(err)
	_, err = w.build(shapeloom.Options{}, airports)
	w.mustFail(err, "--overwrite")

	// A build that fails leaves the old index as it was.
	_, err = w.build(shapeloom.Options{Overwrite: true}, w.file("bad.csv", "lon,lat\nx,y\n"))
	w.mustFail(err, "no record could be read", "bad.csv:2")
	if w.verify(); len(w.rejects()) != 1 {
		t.Error("the old index has changed")
	}

	// Segments that have lost their log go too.
	log, err := w.store().List(w.ctx, "_delta_log", "")
	for _, entry := range log {
		w.must(errors.Join(err, w.store().Delete(w.ctx, entry.Name)))
	}
	_, err = w.build(shapeloom.Options{Overwrite: true}, small)
	if files, _ := w.store().List(w.ctx, "", "v"); err != nil || len(files) != 1 {
		t.Fatalf("%v, leaving %v", err, files)
	}

	w.must(w.store().Replace(w.ctx, "notes.txt", []byte("mine")))
	r, err := w.build(shapeloom.Options{Overwrite: true}, airports)
	w.must(err)
	w.verify()
	files, err := w.store().List(w.ctx, "", "_z")
	w.must(err)
	rejects, err := w.store().List(w.ctx, manifest.RejectsFolder, "")
	if w.must(err); r.Rows != 3376 || len(files) != r.Segments+1 || files[0].Name != "notes.txt" || len(rejects) > 0 {
		t.Errorf("%+v left %v and %v", r, files, rejects)
	}

	w.index = newIndex(t)
	w.must(w.store().Replace(w.ctx, "notes.txt", []byte("mine")))
	_, err = w.build(shapeloom.Options{Overwrite: true}, airports)
	w.mustFail(err, "not a shapeloom index", "notes.txt")
}

func TestAnInterruptedBuildLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"read", "sample", "map", "reduce"} {
		dir := t.TempDir()
		ctx, interrupt := context.WithCancel(t.Context())
		_, err := shapeloom.Build(ctx, shapeloom.Options{
			Index: filepath.Join(dir, "new", "index"), CellSize: 16 << 10,
			Progress: func(at string, done, total int64) {
				if at == step && (done > 0 || total == 1) {
					interrupt()
				}
			},
		}, shapeloom.Files(airports))
		interrupt()
		if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Errorf("interrupted at %s: %v, leaving %v", step, err, left)
		}
	}
}

func TestTheCRSIsSettledByTheShapes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		lines   string
		asked   schemas.CRS
		want    schemas.CRS
		rejects int64
	}{
		"degrees":            {"POINT(180.00000000000006 0)|POINT(359 -90)|POINT(181 91)", "", schemas.LonLat, 1},
		"metres":             {"POINT(500000 4649776)|POINT(500100 4649000)|POINT(1 2)", "", schemas.Planar, 0},
		"asked for":          {"POINT(500000 4649776)|SRID=4326;POINT(1 2)", "epsg:5070", "EPSG:5070", 1},
		"declared":           {"SRID=5070;POINT(1 2)|SRID=5070;POINT(3 4)|SRID=3857;POINT(1 2)", "", "EPSG:5070", 1},
		"partly declared":    {"SRID=5070;POINT(1 2)|SRID=5070;POINT(3 4)|POINT(1 2)", "", "EPSG:5070", 1},
		"one stray":          {"SRID=5070;POINT(1 2)|POINT(3 4)|POINT(1 2)", "", schemas.LonLat, 1},
		"degrees, and empty": {"SRID=4326;POINT(1 2)|POINT(1 2)|POINT EMPTY", "", schemas.LonLat, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{T: t, ctx: t.Context(), index: newIndex(t)}
			r, err := w.build(shapeloom.Options{CRS: c.asked}, w.file("in.csv", "wkt\n"+strings.ReplaceAll(c.lines, "|", "\n")))
			if w.must(err); r.CRS != c.want || r.Rejects != c.rejects {
				t.Errorf("%+v", r)
			}
		})
	}
}

func TestAnEmptyInputMakesAnEmptyIndex(t *testing.T) {
	w := newWorld(t, 1)
	r, err := shapeloom.Build(w.ctx, shapeloom.Options{Index: w.index}, func(context.Context, *producer.Producer) error { return nil })
	if w.must(err); r.Rows != 0 || len(w.rows()) != 0 {
		t.Errorf("%+v", r)
	}
	w.verify()
}

func (w *world) checkBalance() {
	w.Helper()
	weights := map[manifest.CellID]float64{}
	var total, largest float64
	for _, s := range w.head().Segments {
		weights[s.Cell] += float64(s.Weight)
		total, largest = total+float64(s.Weight), max(largest, weights[s.Cell])
	}
	if ratio := largest / total * float64(len(weights)); len(weights) < 6 || ratio > 1.2 {
		w.Errorf("the largest of %d cells is %.2f times the mean", len(weights), ratio)
	}
}

// The input is large enough for the sample to be a small part of it.
func TestTheSampleIsFairOnSortedInput(t *testing.T) {
	heavy(t)
	w := newWorld(t, 1)
	var csv strings.Builder
	csv.WriteString("lon,lat,pad\n")
	for i := range 200_000 {
		_, y := scattered(i)
		fmt.Fprintf(&csv, "%g,%g,%0500d\n", float64(i)*float64(i)/4e8, y, 0)
	}
	_, err := w.build(shapeloom.Options{CellSize: 16 << 20}, w.file("sorted.csv", csv.String()))
	w.must(err)
	w.checkBalance()
}

// Each batch is many times a probe.
func TestTheSampleIsFairOnASortedTopic(t *testing.T) {
	heavy(t)
	w := newWorld(t, 1)
	records := make([]*kgo.Record, 100_000)
	for i := range records {
		_, y := scattered(i)
		records[i] = w.record(0, fmt.Sprintf(`{"type":"Point","coordinates":[%g,%g]}`, float64(i)*float64(i)/1e8, y))
	}
	w.must(w.newClient(kgo.MaxBufferedRecords(len(records))).ProduceSync(w.ctx, records...).FirstErr())
	options := w.options()
	options.CellSize = 768 << 10
	w.mustCatchUp(options)
	w.checkBalance()
}

func TestTheSampleIsFairOnPartitionsThatDiffer(t *testing.T) {
	w := newWorld(t, 3)
	var records []*kgo.Record
	for partition, n := range []int{20_000, 2000, 50} {
		for i := range n {
			x, y := scattered(i)
			record := w.record(partition, fmt.Sprintf(`{"type":"Point","coordinates":[%g,%g]}`, x/4-60*float64(partition), y))
			record.Key = make([]byte, 300*partition)
			records = append(records, record)
		}
	}
	w.produce(records...)
	options := w.options()
	options.CellSize = 128 << 10
	w.mustCatchUp(options)
	w.checkBalance()
}

func TestTwoIndexesShareSuppliedCells(t *testing.T) {
	w := newWorld(t, 1)
	cells := w.file("_master.grid", "7,-200,-90,0,90,1,1,a\n0,0,-90,100,90,1,1,b\n")
	options := w.options()
	options.Cells = cells
	for range 2 {
		w.send(1000)
		w.mustCatchUp(options)
	}
	w.check()
	for _, s := range w.head().Segments {
		if s.Cell > 0 && s.Cell != 7 || s.Cell == 0 && s.Extent.MaxX < 0 {
			t.Errorf("segment %+v", s)
		}
	}
	w.index = newIndex(t)
	if r, err := w.build(shapeloom.Options{Cells: cells}, airports); r.Cells != 2 || r.Rows != 3376 {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestASourceMayReuseAndRemoveItsFiles(t *testing.T) {
	w := newWorld(t, 1)
	type row struct {
		Lon float64 `parquet:"lon"`
		Lat float64 `parquet:"lat"`
	}
	text, typed := w.file("download.csv", ""), w.file("download.parquet", "")
	r, err := shapeloom.Build(w.ctx, shapeloom.Options{Index: w.index}, func(ctx context.Context, p *producer.Producer) error {
		for i := range 3 {
			w.must(os.WriteFile(text, fmt.Appendf(nil, "lon,lat\n%d,1\n", i), 0o600))
			w.must(parquet.WriteFile(typed, []row{{float64(i), 2}}))
			w.must(p.Files(ctx, text, typed))
		}
		return errors.Join(os.Remove(text), os.Remove(typed))
	})
	if err != nil || r.Rows != 6 {
		t.Errorf("%d rows, %v", r.Rows, err)
	}
}

func TestParquetRowsOfVeryUnevenSize(t *testing.T) {
	type row struct {
		Lon  float64 `parquet:"lon"`
		Lat  float64 `parquet:"lat"`
		Note string  `parquet:"note,zstd"`
	}
	w, rows := newWorld(t, 1), make([]row, 50_000)
	for i := range rows {
		rows[i].Lon, rows[i].Lat = scattered(i)
		if i/12 == 1000 {
			rows[i].Note = strings.Repeat("a", 400<<10)
		}
	}
	rows[12_011].Lat = 1000
	path := w.file("uneven.parquet", "")
	w.must(parquet.WriteFile(path, rows))
	_, err := w.build(shapeloom.Options{}, path)
	w.must(err)
	w.verify()
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	count, err := x.Count(w.ctx, index.Query{})
	w.must(err)
	var places []string
	for reject, err := range x.Rejects(w.ctx) {
		w.must(err)
		places = append(places, reject.Place)
	}
	if count != 49_999 || !slices.Equal(places, []string{path + ":12012"}) {
		t.Errorf("%d rows, and rejects at %q", count, places)
	}
}

func TestBothTransportsGiveTheSameRows(t *testing.T) {
	w := newWorld(t, 1)
	var csv, lines strings.Builder
	csv.WriteString("wkt,note,n\r\n")
	for i := range 20_000 {
		x, y := scattered(i)
		fmt.Fprintf(&csv, "\"LINESTRING (%v %v, 0 0)\",\"two\nlines, \"\"%d\"\"\",%d.50\r\n", x, y+float64(100*(i%5000/4999)), i, i)
		fmt.Fprintf(&lines, "{\"lon\":%v,\"lat\":%v,\"late%d\":%d}%s\n", x, y, i/9000, i, strings.Repeat("junk", i%7000/6999))
	}
	files := []string{w.file("a.csv", csv.String()), w.file("b.jsonl", lines.String()), w.file("c.json", `[{"lon":1,"lat":2},{"lon":3}]`), airports}
	var want []string
	for _, options := range []shapeloom.Options{{Brokers: w.brokers}, {}, {Memory: 1 << 20}} {
		w.index = newIndex(t)
		_, err := w.build(options, files...)
		w.must(err)
		w.verify()
		x, err := index.Open(w.ctx, w.index)
		w.must(err)
		got := []string{fmt.Sprint(x.CRS(), slices.SortedFunc(slices.Values(x.Columns()), func(a, b schemas.Column) int { return strings.Compare(a.Name, b.Name) }))}
		for row, err := range x.Rows(w.ctx, index.Query{}) {
			w.must(err)
			slices.SortFunc(row.Attributes, func(a, b schemas.Attribute) int { return strings.Compare(a.Name, b.Name) })
			got = append(got, fmt.Sprint(row.Shape))
		}
		for reject, err := range x.Rejects(w.ctx) {
			w.must(err)
			got = append(got, fmt.Sprintf("%s %s %s", reject.Place, reject.Reason, reject.Data))
		}
		w.must(x.Close())
		slices.Sort(got)
		if want == nil {
			want = got
		}
		if len(got) < 43_376 || !slices.Equal(got, want) || !slices.ContainsFunc(got, func(line string) bool { return strings.Contains(line, "a.csv:40000 ") }) {
			t.Errorf("with %d bytes of memory: %d lines, want %d", options.Memory, len(got), len(want))
		}
	}
}
