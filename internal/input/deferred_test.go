package input_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

// deferred is an input.DeferredSink, which hands text on at once.
type deferred struct {
	text     *result
	contents []byte
	extents  int
	rows     []input.Rows
	headers  [][]schemas.Header
}

func (d *deferred) SendExtent(ctx context.Context, headers []schemas.Header, e input.Extent) error {
	value := d.contents[e.Offset:][:e.Size]
	if e.Holding(value) != e {
		return fmt.Errorf("%+v has the wrong checksum", e)
	}
	d.extents++
	return d.text.Send(ctx, &schemas.Record{Value: value, Headers: headers}, input.Place{})
}

func (d *deferred) SendRows(_ context.Context, headers []schemas.Header, rows input.Rows) error {
	headers = slices.Clone(headers)
	for i := range headers {
		headers[i].Value = bytes.Clone(headers[i].Value)
	}
	d.rows, d.headers = append(d.rows, rows), append(d.headers, headers)
	return nil
}

// valueOf returns a record that is not too long.
func valueOf(r *input.RowReader, rows *input.Rows) ([]byte, error) {
	value, rest, err := r.Append(nil, rows)
	if rest != nil {
		return nil, errors.New("rows are left over")
	}
	return value, err
}

// deferFile returns the records that were deferred, the others, and a reader of the first.
func deferFile(t *testing.T, path string) (*deferred, *result, *input.RowReader) {
	t.Helper()
	d, bookmarks := new(deferred), new(input.Bookmarks)
	sent, output := newOutput(true)
	output.Deferred, output.RecordBytes = d, 4<<10
	must(0, input.Reader{Output: output}.Read(t.Context(), path))
	reader := input.NewRowReader(bookmarks)
	t.Cleanup(bookmarks.Close)
	t.Cleanup(reader.Pause)
	return d, sent, reader
}

func testDeferred(t *testing.T) {
	paths := must(filepath.Glob("seek-*.parquet"))
	same(t, "layouts", len(paths), 9)
	for _, path := range append(paths, "pages.parquet", "types.parquet", "layer.parquet") {
		t.Run(path, func(t *testing.T) { testAnyOrder(t, path) })
	}

	d, sent, _ := deferFile(t, zipped(t, "pages.parquet"))
	same(t, "deferred records of a temporary file", len(d.rows), 0)
	same(t, "its shapes", len(sent.shapes), 9999)

	whole := must(os.ReadFile("pages.parquet"))
	path := write(t, t.TempDir(), "f.parquet", string(whole))
	d, _, reader := deferFile(t, path)
	must(valueOf(reader, &d.rows[0]))
	must(0, os.WriteFile(path, whole[:len(whole)/2], 0o600))
	for _, i := range []int{1, 0} { // with the file open, and opened again
		_, err := valueOf(reader, &d.rows[i])
		wantError(t, err, "f.parquet changed")
	}

	clear(whole[1000:3000])
	d, _, reader = deferFile(t, write(t, t.TempDir(), "f.parquet", string(whole)))
	_, err := valueOf(reader, &d.rows[len(d.rows)/5])
	wantError(t, err, "f.parquet", "damaged")
}

func testAnyOrder(t *testing.T, path string) {
	d, got, reader := deferFile(t, path)
	same(t, "records sent whole", got.records, 0)
	var values [][]byte
	size, estimate := 0, 0
	for i := range d.rows {
		values = append(values, must(valueOf(reader, &d.rows[i])))
		must(0, got.Send(t.Context(), &schemas.Record{Value: values[i], Headers: d.headers[i]}, input.Place{}))
		size, estimate = size+len(values[i]), estimate+d.rows[i].Bytes
	}
	want := must(read(t, input.Options{}, true, path))
	same(t, "shapes", slices.Sorted(slices.Values(got.shapes)), slices.Sorted(slices.Values(want.shapes)))
	same(t, "rejects", got.places(), want.places())
	if size > 2*estimate {
		t.Errorf("%d bytes were taken for %d", size, estimate)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for i, n := 0, 0; n < 200; n++ {
		i = (i + 1 + random.IntN(1<<random.IntN(7))) % len(values)
		if !bytes.Equal(must(valueOf(reader, &d.rows[i])), values[i]) {
			t.Fatalf("record %d differs after a seek", i)
		}
		if n%3 == 0 {
			reader.Pause()
		}
	}
}
