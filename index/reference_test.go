package index

import (
	"encoding/json/v2"
	"math"
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

// referenceCase is a query and the answer of GEOS, or on the globe of PROJ.
type referenceCase struct {
	Window     []float64        `json:"window"`
	Intersects string           `json:"intersects"`
	Nearest    []float64        `json:"nearest"`
	Rows       []schemas.Offset `json:"rows"`
	Distances  []float64        `json:"distances"`
}

func TestRealDataAgreesWithGEOSAndPROJ(t *testing.T) {
	var sets []struct {
		CRS    schemas.CRS     `json:"crs"`
		Shapes []string        `json:"shapes"`
		Cases  []referenceCase `json:"cases"`
	}
	if err := json.Unmarshal(testenv.Python(t, "testdata/reference.py", testenv.Data(t, ".")), &sets); err != nil || len(sets) != 2 {
		t.Fatal(len(sets), err)
	}
	for _, set := range sets {
		var rows []schemas.Row
		for i, wkb := range set.Shapes {
			rows = append(rows, newRow(i, wkb))
		}
		// The reference follows an edge on the globe in straight steps of a kilometre.
		tolerance := map[schemas.CRS]float64{schemas.LonLat: 0.05, "EPSG:5070": 1e-6}[set.CRS]
		for _, f := range []*fixture{newFixture(t, set.CRS, rows, 3, 1), newFixture(t, set.CRS, rows, 25, 12)} {
			x := f.open()
			for _, c := range set.Cases {
				c.check(t, x, tolerance)
			}
			t.Logf("%s: %d queries on %d shapes in %d segments", set.CRS, len(set.Cases), len(rows), len(f.head.Segments))
		}
	}
}

func (c referenceCase) check(t *testing.T, x *Index, tolerance float64) {
	q := Query{Intersects: c.Intersects}
	if w := c.Window; w != nil {
		q.Window = &schemas.Box{MinX: w[0], MinY: w[1], MaxX: w[2], MaxY: w[3]}
	}
	if c.Nearest == nil {
		if got := offsets(collect(t, x, q)); !slices.Equal(got, c.Rows) {
			t.Errorf("%s: rows %v, want %v", show(q), got, c.Rows)
		}
		return
	}
	q.Nearest, q.Limit = &Point{c.Nearest[0], c.Nearest[1]}, int64(len(c.Distances))
	got := distances(collect(t, x, q))
	if !slices.EqualFunc(got, c.Distances, func(a, b float64) bool { return math.Abs(a-b) <= tolerance }) {
		t.Errorf("%s: distances %v, want %v", show(q), got, c.Distances)
	}
	for i := 1; i < len(c.Distances); i++ {
		if c.Distances[i]-c.Distances[i-1] > 2*tolerance {
			q.Limit, q.Within = 0, new((c.Distances[i]+c.Distances[i-1])/2)
			if rows := collect(t, x, q); len(rows) != i {
				t.Errorf("%s: %d rows, want %d", show(q), len(rows), i)
			}
		}
	}
}
