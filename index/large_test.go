package index_test

import (
	"compress/gzip"
	"encoding/csv"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// reference is a file as encoding/csv and simplefeatures read it.
type reference struct {
	column string // the first
	boxes  []schemas.Box
	shapes []geom.Geometry
	labels []string
}

func readReference(t *testing.T, path string, wkt func(record []string) string) (r reference) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Open(path)
	check(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	check(err)
	records, err := csv.NewReader(text).ReadAll()
	check(err)
	r.column = records[0][0]
	for _, record := range records[1:] {
		g, err := geom.UnmarshalWKT(wkt(record), geom.NoValidate{})
		check(err)
		low, high, _ := g.Envelope().MinMaxXYs()
		r.boxes = append(r.boxes, schemas.Box{MinX: low.X, MinY: low.Y, MaxX: high.X, MaxY: high.Y})
		r.shapes, r.labels = append(r.shapes, g), append(r.labels, record[0])
	}
	return r
}

// scan returns the label and the WKB of each shape in a window.
func (r *reference) scan(w schemas.Box) (found []string) {
	window := geom.NewEnvelope(geom.XY{X: w.MinX, Y: w.MinY}, geom.XY{X: w.MaxX, Y: w.MaxY}).AsGeometry()
	for i, b := range r.boxes {
		if w.Intersects(b) && (w.Covers(b) || geom.Intersects(window, r.shapes[i])) {
			found = append(found, r.labels[i]+string(r.shapes[i].AsBinary()))
		}
	}
	return found
}

func TestLargeBuildsEqualALinearScan(t *testing.T) {
	testenv.Long(t)
	for name, wkt := range map[string]func([]string) string{
		"geonames_cities.csv.gz":     func(r []string) string { return "POINT(" + r[2] + " " + r[1] + ")" },
		"gshhg_islands_lakes.csv.gz": func(r []string) string { return r[2] },
	} {
		t.Run(name, func(t *testing.T) {
			path, location := testenv.Data(t, "large/"+name), filepath.Join(t.TempDir(), "index")
			built, err := shapeloom.Build(t.Context(), shapeloom.Options{Index: location, CellSize: 256 << 10}, shapeloom.Files(path))
			want := readReference(t, path, wkt)
			if err != nil || built.Cells < 30 || built.Rows != int64(len(want.shapes)) {
				t.Fatalf("built %+v (%v) from %d shapes", built, err, len(want.shapes))
			}
			x, err := index.Open(t.Context(), location)
			if err != nil {
				t.Fatal(err)
			}
			defer x.Close()
			r, total := rand.New(rand.NewPCG(1, 1)), 0
			for range 1000 {
				// A corner at a shape's centre cuts through it, or just touches a point.
				cx, cy := want.boxes[r.IntN(len(want.boxes))].Center()
				size := math.Pow(10, r.Float64()*4-3)
				w := schemas.Box{MinX: cx, MinY: cy - size*r.Float64(), MaxX: min(cx+size, 180), MaxY: cy}
				total += compareWindow(t, x, &want, w)
			}
			t.Logf("%d cells, %d rows found", built.Cells, total)
		})
	}
}

func compareWindow(t *testing.T, x *index.Index, r *reference, w schemas.Box) int {
	var got []string
	for row, err := range x.Rows(t.Context(), index.Query{Window: &w}) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, row.Attribute(r.column).String()+string(row.Geometry))
	}
	want := r.scan(w)
	slices.Sort(got)
	slices.Sort(want)
	if count, err := x.Count(t.Context(), index.Query{Window: &w}); !slices.Equal(got, want) || count != int64(len(want)) {
		t.Fatalf("%v: %d rows and a count of %d (%v), want %d", w, len(got), count, err, len(want))
	}
	return len(got)
}
