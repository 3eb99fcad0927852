package input_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/input"
)

func TestPartsGiveTheRowsAndLinesOfOnePass(t *testing.T) {
	const feature = `{"type":"Feature","geometry":{"type":"Point","coordinates":[%d,2]},"properties":{}}`
	files := map[string][]string{ // the first line, and then the rows to choose from
		"plain.csv":  {"x,y,note\n0,0,a\n", "%d,2,a\n", "%d,2,b\r\n", "%d,north,c\n", "%d,2,d\n\n"},
		"quoted.csv": {"x,y,note\n0,0,a\n", "%d,2,\"a\n3,4,b\n5,6,\"\"c\"\"\n\"\n", "%d,2,\"\n\"\n", "%d,north,c\n", "%d,2,5\" pipe\n"},
		"stray.csv":  {"x,y,note\n0,0,a\n", "%d,2,\"open\n", "%d,2,\"a\"\n", "%d,2,\"\n", "%d,north,c\n"},
		"long.csv":   {"x,y,note\n0,0,a\n", "%d,2,\"" + strings.Repeat("1,2,a\n", 4000) + "\"\n", "%d,2," + strings.Repeat("a", 40_000) + "\n", "%d,north,c\n"},
		"f.geojsonl": {fmt.Sprintf(feature, 0) + "\n", feature + "\n", feature + "\r\n\n", "{%d\n"},
		"f.wkt":      {"", "POINT (%d 2)\n", "POINT (%d)\n"},
	}
	for name, rows := range files {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			contents := []byte(rows[0])
			for i := 0; len(contents) < 70_000 || i < 12; i++ {
				contents = fmt.Appendf(contents, rows[1+random.IntN(len(rows)-1)], i)
			}
			path := write(t, t.TempDir(), name, strings.TrimSuffix(string(contents), "\n"))
			want, output := newOutput(true)
			output.RecordBytes = 64
			must(0, input.Reader{Output: output}.Read(t.Context(), path))

			got, _ := newOutput(true)
			d := &deferred{text: got, contents: contents}
			output.Sink, output.Deferred = got, d
			must(0, input.Reader{Output: output}.Read(t.Context(), path))
			same(t, "records cut in parts", d.extents, got.records)
			same(t, "shapes", got.shapes, want.shapes)
			same(t, "rejects", got.places(), want.places())
			if len(want.shapes) == 0 || len(want.rejects) == 0 {
				t.Errorf("the file has %d shapes and %d rejects", len(want.shapes), len(want.rejects))
			}
		})
	}
}

func TestALargeGzipFileIsReadToItsEndOrItsDamage(t *testing.T) {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(w.Write([]byte("x,y,note\n" + strings.Repeat("1,2,"+strings.Repeat("a", 995)+"\n", 3000))))
	must(0, w.Close())
	r := must(read(t, input.Options{}, true, write(t, t.TempDir(), "f.csv.gz", b.String())))
	same(t, "shapes", len(r.shapes), 3000)
	_, err := read(t, input.Options{}, true, write(t, t.TempDir(), "f.csv.gz", b.String()[:b.Len()/2]))
	wantError(t, err, "f.csv.gz", "after line", "unexpected EOF")
}
