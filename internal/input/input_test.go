package input_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// result is what a partitioner would make of the records.
type result struct {
	mu      sync.Mutex
	decoder *decode.Decoder
	records int
	// shapes are written as WKT, then the CRS if there is one, then name=JSON for each attribute.
	shapes  []string
	rejects []schemas.Reject
}

func (r *result) Shape(s *schemas.Shape) error {
	text := []byte("null")
	if s.Geometry != nil {
		text = must(geometry.ToWKT(nil, s.Geometry))
	}
	if s.CRS != schemas.Undeclared {
		text = fmt.Appendf(text, " @%.20s", s.CRS)
	}
	for _, a := range s.Attributes {
		text = a.Value.AppendJSON(fmt.Appendf(text, " %s=", a.Name))
	}
	r.shapes = append(r.shapes, string(text))
	return nil
}

func (r *result) Reject(reject schemas.Reject) error {
	reject.Place, reject.Data = filepath.Base(reject.Place), bytes.Clone(reject.Data)
	r.rejects = append(r.rejects, reject)
	return nil
}

func (r *result) places() (places []string) {
	for _, reject := range r.rejects {
		places = append(places, reject.Place)
	}
	return places
}

func (r *result) Send(ctx context.Context, record *schemas.Record, in input.Place) error {
	if in.Path != "" {
		file, err := os.ReadFile(in.Path)
		if err != nil || !bytes.HasPrefix(file[in.Offset:], record.Value) {
			return fmt.Errorf("%.40q is not at %+v: %w", record.Value, in, err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records++
	return r.decoder.Decode(ctx, record, r)
}

func newOutput(pack bool) (*result, input.Output) {
	r := &result{decoder: must(decode.New(schemas.Format{}, decode.Options{}))}
	if pack {
		return r, input.Output{Sink: r, RecordBytes: 128 << 10}
	}
	return r, input.Output{Sink: r}
}

func readFrom(t testing.TB, stdin io.Reader, options input.Options, pack bool, paths ...string) (*result, error) {
	t.Helper()
	r, output := newOutput(pack)
	return r, input.Reader{Options: options, Output: output, Stdin: stdin}.Read(t.Context(), paths...)
}

func read(t testing.TB, options input.Options, pack bool, paths ...string) (*result, error) {
	t.Helper()
	return readFrom(t, nil, options, pack, paths...)
}

func write(t testing.TB, folder, name, contents string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one that says %q", err, part)
		}
	}
}

func TestGoValues(t *testing.T) {
	attribute := func(name string, v schemas.Value) schemas.Attribute { return schemas.Attribute{Name: name, Value: v} }
	point := geometry.AppendPoint(nil, 1, 2)
	for _, pack := range []bool{false, true} {
		r, output := newOutput(pack)
		shapes := input.Shapes{Output: output}
		for _, s := range []schemas.Shape{
			{Geometry: point, Attributes: []schemas.Attribute{attribute("b", schemas.Value{}), attribute("a", schemas.IntValue(1<<53+1))}},
			{CRS: "EPSG:5070", Attributes: []schemas.Attribute{attribute("c", schemas.StringValue("00501"))}},
			{Geometry: point[:9]},
			{Attributes: []schemas.Attribute{attribute("a", schemas.StringValue("\xff"))}},
			{Attributes: []schemas.Attribute{attribute("a", schemas.JSONValue([]byte("{")))}},
			{Attributes: []schemas.Attribute{attribute("a", schemas.IntValue(1)), attribute("a", schemas.IntValue(2))}},
		} {
			must(0, shapes.Add(t.Context(), &s))
		}
		must(0, shapes.Flush(t.Context()))
		same(t, "shapes", r.shapes, []string{"POINT (1 2) b=null a=9007199254740993", `null @EPSG:5070 c="00501"`})
		same(t, "rejects", len(r.rejects), 4)
	}
}
