package local

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSource(t *testing.T) *Source {
	scratch := NewScratch(t.TempDir(), 0)
	source := NewSource(scratch, time.Now())
	t.Cleanup(func() {
		source.Release()
		must(t, scratch.Close())
	})
	return source
}

func TestLongParquetRowsAmongShortOnesMakeNoLongRecord(t *testing.T) {
	type row struct {
		Lon  float64 `parquet:"lon"`
		Lat  float64 `parquet:"lat"`
		Note string  `parquet:"note,zstd"`
	}
	rows := make([]row, 100_000)
	for i := range rows {
		rows[i].Note = fmt.Sprint(i, ";")
		if i/30 == 2000 {
			rows[i].Note += strings.Repeat("a", 400<<10)
		}
	}
	path, source := filepath.Join(t.TempDir(), "f.parquet"), newSource(t)
	must(t, parquet.WriteFile(path, rows))
	must(t, input.Reader{Output: input.Output{Sink: source, Deferred: source, RecordBytes: RecordBytes}}.Read(t.Context(), path))
	end, _ := source.Size()

	read := 0
	for batch, err := range source.Reader(protocol.Topic{}, 0).Read(t.Context(), schemas.Range{End: end}) {
		must(t, err)
		size := 0
		for _, r := range batch.Records {
			if got, want := string(r.Header(decode.PlaceHeader)), fmt.Sprint(path, ":", read+1); got != want {
				t.Fatalf("the record of %s says that it is of %s", want, got)
			}
			_, rest, _ := packed.CutFrame(r.Value)
			for ; len(rest) > 0; read++ {
				var encoded []byte
				encoded, rest, _ = packed.CutFrame(rest)
				if !strings.HasSuffix(string(encoded), rows[read].Note) {
					t.Fatalf("row %d is %.80q", read, encoded)
				}
			}
			size += len(r.Value)
		}
		if size > 2<<20 {
			t.Errorf("offsets %v came as %d bytes", batch.Range, size)
		}
	}
	if read != len(rows) {
		t.Errorf("read %d rows of %d", read, len(rows))
	}

	reader := source.Reader(protocol.Topic{}, 0).(*reader)
	defer reader.Close()
	for at := range end {
		probe, err := reader.Fetch(t.Context(), schemas.Range{Start: at, End: end}, 1)
		if err != nil || probe.End != at+1 || probe.Records[0].Offset != at {
			t.Fatalf("the probe of offset %d is %v, %v", at, probe.Range, err)
		}
	}
}

func TestSmallRecordsTakeNoMemoryEach(t *testing.T) {
	const records = 20_000
	source := newSource(t)
	for i := range records {
		must(t, source.Send(t.Context(), &schemas.Record{Key: fmt.Append(nil, i), Value: fmt.Append(nil, -i)}, input.Place{}))
	}
	if kept := len(source.records); kept > records/1000 {
		t.Errorf("%d records are kept as %d", records, kept)
	}
	span := schemas.Range{Start: 4321, End: records}
	for batch, err := range source.Reader(protocol.Topic{}, 0).Read(t.Context(), span) {
		must(t, err)
		for _, r := range batch.Records {
			if at := int(span.Start); r.Offset != span.Start || string(r.Key) != fmt.Sprint(at) || string(r.Value) != fmt.Sprint(-at) {
				t.Fatalf("at %d came offset %d, %q, %q", at, r.Offset, r.Key, r.Value)
			}
			span.Start++
		}
	}
	if span.Len() > 0 {
		t.Errorf("offsets %v did not come", span)
	}
}
