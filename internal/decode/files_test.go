package decode_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// tally counts what a record holds. If strict, it refuses what no index could store.
type tally struct {
	shapes, rejects int
	strict          bool
}

func (c *tally) Shape(s *schemas.Shape) error {
	c.shapes++
	if !c.strict {
		return nil
	}
	names := map[string]bool{}
	for _, a := range s.Attributes {
		if names[a.Name] || !utf8.ValidString(a.Name) || !utf8.Valid(a.Value.AppendJSON(nil)) {
			return fmt.Errorf("the attribute %q is repeated or not UTF-8", a.Name)
		}
		names[a.Name] = true
	}
	if s.Geometry == nil {
		return nil
	}
	_, err := geometry.Inspect(s.Geometry)
	return err
}

func (c *tally) Reject(schemas.Reject) error {
	c.rejects++
	return nil
}

func packedRecord(rows int) []byte {
	var encoder packed.Encoder
	shape := schemas.Shape{Geometry: geometry.AppendPoint(nil, 1, 2), Attributes: []schemas.Attribute{
		{Name: "a", Value: schemas.StringValue("text")}, {Name: "b", Value: schemas.IntValue(1)},
	}}
	record := packed.AppendFrame(nil, []byte("\x01a\x01b"))
	for range rows {
		record = packed.AppendFrame(record, encoder.AppendRow(nil, &shape))
	}
	return record
}

const fileRows = 1000

func repeatedRows(row string) []byte { return []byte(strings.Repeat(row+"\n", fileRows)) }

var fileRecords = []struct {
	format schemas.Format
	value  []byte
}{
	{
		schemas.Format{Name: "csv", Columns: []string{"id", "name", "size", "lon", "lat"}},
		repeatedRows(`1234567,"Bay ""Springs""",12.75,-89.234504,31.953764`),
	},
	{
		schemas.Format{Name: "csv", Columns: []string{"id", "kind", "size", "wkt"}, Delimiter: ";", Decimal: ","},
		repeatedRows(`7;house;12,75;"SRID=5070;POLYGON ((-89.234504 31.953764, -89.234604 31.953764, -89.234604 31.953864, -89.234504 31.953764))"`),
	},
	{schemas.Format{Name: packed.Format}, packedRecord(fileRows)},
	{schemas.Format{Name: "rect"}, repeatedRows("913,16,924,51")},
	{schemas.Format{Name: "polygon"}, repeatedRows("3,0,0,1,0,1,1")},
	{schemas.Format{Name: "osmpoint"}, repeatedRows("1\t2\t3\t[a#b,c#d]")},
}

func fileDecoder(t testing.TB, format schemas.Format) *decode.Decoder {
	t.Helper()
	d, err := decode.New(format, decode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestFileRowsDoNotAllocate(t *testing.T) {
	for _, c := range fileRecords {
		d, record, sink := fileDecoder(t, c.format), &schemas.Record{Value: c.value}, &tally{}
		allocations := testing.AllocsPerRun(1, func() {
			*sink = tally{}
			if err := d.Decode(t.Context(), record, sink); err != nil {
				t.Fatal(err)
			}
		})
		// Tags are checked by a library that keeps a pool, which may be drained.
		if sink.shapes != fileRows || allocations > 0 && c.format.Name != "osmpoint" {
			t.Errorf("%s: %v allocations for %d shapes", c.format.Name, allocations, sink.shapes)
		}
	}
}

func TestCSVRecordWithItsOwnHeader(t *testing.T) {
	d := fileDecoder(t, schemas.Format{Name: "tsv"})
	for value, want := range map[string]tally{"x\ty\n1\t2\n3\t4": {shapes: 2}, "1\t2": {rejects: 1}, "x\ty\n": {rejects: 1}} {
		var got tally
		if err := d.Decode(t.Context(), &schemas.Record{Value: []byte(value)}, &got); err != nil || got != want {
			t.Errorf("%q: got %+v and %v, want %+v", value, got, err, want)
		}
	}
}

func FuzzFileFormats(f *testing.F) {
	formats := []schemas.Format{{Name: "csv"}, {Name: "osm"}, {Name: packed.Format, X: "a", Y: "b"}}
	f.Add(uint8(0), []byte("a,a,,wkt\n1,2,3,POINT (1 2)"))
	f.Add(uint8(1), []byte("1\tPOINT (1 2)\t[a#b]"))
	f.Add(uint8(2), packedRecord(2))
	for _, c := range fileRecords {
		f.Add(uint8(len(formats)), c.value[:150])
		formats = append(formats, c.format)
	}
	f.Fuzz(func(t *testing.T, format uint8, value []byte) {
		d := fileDecoder(t, formats[int(format)%len(formats)])
		if err := d.Decode(t.Context(), &schemas.Record{Value: value}, &tally{strict: true}); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkFileFormats(b *testing.B) {
	for _, c := range fileRecords {
		b.Run(c.format.Name, func(b *testing.B) {
			d, record, sink := fileDecoder(b, c.format), &schemas.Record{Value: c.value}, &tally{}
			b.SetBytes(int64(len(c.value)))
			for b.Loop() {
				if err := d.Decode(b.Context(), record, sink); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
