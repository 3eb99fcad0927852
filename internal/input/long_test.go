package input_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

// counter decodes records, and keeps only their counts.
type counter struct {
	decoder         *decode.Decoder
	shapes, rejects int
}

func (c *counter) Send(ctx context.Context, r *schemas.Record, _ input.Place) error {
	return c.decoder.Decode(ctx, r, c)
}
func (c *counter) Shape(*schemas.Shape) error  { c.shapes++; return nil }
func (c *counter) Reject(schemas.Reject) error { c.rejects++; return nil }

// A long line needs its own bytes, the windows that it outgrew, and its WKB. Work that grew
// faster than the line would not end.
func TestLongLineCostsLittleMoreThanItself(t *testing.T) {
	const size = 12 << 20
	const csv, point = "id,wkt\n1,POINT (1 2)\n", `{"type":"Point","coordinates":[1,2]}` + "\n"
	for name, c := range map[string]struct {
		before, repeated, after string
		shapes, rejects         int
	}{
		"a.csv":        {csv + `2,"LINESTRING (`, "12.345678 45.678912, ", "1 1)\"\n", 2, 0},
		"fields.csv":   {csv, `a,"`, "\n3,POINT (3 4)\n", 2, 1},
		"commas.csv":   {csv + "x", ",", "\n3,POINT (3 4)\n", 2, 1},
		"a.wkt":        {"LINESTRING (", "12.345678 45.678912, ", "1 1)\nPOINT (1 2)\n", 2, 0},
		"junk.wkt":     {"", "x", "\nPOINT (1 2)\n", 1, 1},
		"a.geojsonl":   {`{"type":"LineString","coordinates":[`, "[12.345678,45.678912],", "[1,1]]}\n" + point, 2, 0},
		"junk.jsonl":   {point, "x", "\n" + point, 2, 1},
		"nested.jsonl": {"", `{"a":`, "\n" + point, 1, 1},
	} {
		path := write(t, t.TempDir(), name, c.before+strings.Repeat(c.repeated, size/len(c.repeated))+c.after)
		sink := &counter{decoder: must(decode.New(schemas.Format{}, decode.Options{}))}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		must(0, input.Reader{Sink: sink, RecordBytes: 128 << 10}.Read(t.Context(), path))
		runtime.ReadMemStats(&after)
		same(t, name+": shapes and rejects", []int{sink.shapes, sink.rejects}, []int{c.shapes, c.rejects})
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 3*size {
			t.Errorf("%s: %d MiB allocated for a line of %d", name, allocated>>20, size>>20)
		}
	}
}
