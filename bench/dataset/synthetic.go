package dataset

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

var kinds = [][]byte{
	[]byte("house"), []byte("field"), []byte("garage"), []byte("shop"), []byte("pond"), []byte("school"),
	[]byte("wood"), []byte("office"), []byte("yard"), []byte("warehouse"), []byte("park"), []byte("station"),
}

// town is a cluster: its centre, and its spread in degrees.
type town struct{ x, y, spread float64 }

// generate draws each shape from a random town, so the order says nothing of the place.
func (s Set) generate(visit Visitor) error {
	r := rand.New(rand.NewPCG(s.seed, 0))
	towns := make([]town, 200)
	for i := range towns {
		towns[i] = town{r.Float64()*320 - 160, r.Float64()*120 - 55, 0.05 * math.Pow(40, r.Float64())}
	}
	var wkb, label []byte
	values := make([]schemas.Value, 0, len(s.Columns))
	for id := range s.rows {
		// The first towns are far larger than the last.
		t := towns[r.IntN(1+r.IntN(1+r.IntN(len(towns))))]
		x, y := t.x+r.NormFloat64()*t.spread, t.y+r.NormFloat64()*t.spread
		values = append(values[:0], schemas.IntValue(int64(id)),
			schemas.TextValue(kinds[r.IntN(1+r.IntN(len(kinds)))]), schemas.FloatValue(float64(r.IntN(100_000))/100))
		if s.X != "" {
			wkb = geometry.AppendPoint(wkb[:0], microdegrees(x), microdegrees(y))
		} else {
			wkb = appendPolygon(wkb[:0], r, x, y)
			label = strconv.AppendInt(append(label[:0], "lot "...), r.Int64N(1_000_000), 10)
			values = append(values, schemas.TextValue(label))
		}
		if err := visit(wkb, values); err != nil {
			return err
		}
	}
	return nil
}

// microdegrees rounds to six decimals. Adding 0 turns -0 into 0, which all formats agree on.
func microdegrees(degrees float64) float64 { return math.Round(degrees*1e6)/1e6 + 0 }

// appendPolygon appends a star-shaped ring of 5 to 12 vertices, some tens of metres across.
func appendPolygon(wkb []byte, r *rand.Rand, x, y float64) []byte {
	vertices, radius := 5+r.IntN(8), 1e-4+4e-4*r.Float64()
	const littleEndian, polygon = 1, 3
	wkb = append(wkb, littleEndian, polygon, 0, 0, 0, 1, 0, 0, 0, byte(vertices+1), 0, 0, 0)
	first := len(wkb)
	for i := range vertices {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + 0.8*r.Float64()) / float64(vertices))
		reach := radius * (0.5 + 0.5*r.Float64())
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(microdegrees(x+reach*cos)))
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(microdegrees(y+reach*sin)))
	}
	return append(wkb, wkb[first:first+16]...)
}
