package segment

import (
	"bytes"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/schemas"
)

// sampleIndexes returns a page index of n pages, as parquet-go spells it.
func sampleIndexes(n int) (offsets, bounds []byte, pages []format.PageLocation, ranges []wordRange) {
	var column format.ColumnIndex
	for i := range int64(n) {
		pages = append(pages, format.PageLocation{Offset: i << 33, CompressedPageSize: int32(i * i), FirstRowIndex: 1000 * i})
		ranges = append(ranges, wordRange{-i, i << 8, true})
		column.NullPages = append(column.NullPages, false)
		column.MinValues, column.MaxValues = append(column.MinValues, []byte{byte(-i)}), append(column.MaxValues, []byte{0, byte(i)})
	}
	protocol := new(thrift.CompactProtocol)
	return must(thrift.Marshal(protocol, &format.OffsetIndex{PageLocations: pages})), must(thrift.Marshal(protocol, &column)), pages, ranges
}

func TestPageIndexReadsWhatThriftWrote(t *testing.T) {
	for _, n := range []int{1, 14, 15, 16, 100} {
		offsets, bounds, pages, ranges := sampleIndexes(n)
		x := indexReader{rest: offsets}
		if got := x.locations(); x.damaged || !slices.Equal(got, pages) {
			t.Errorf("%d pages lie at %v, want %v", n, got, pages)
		}
		x, got := indexReader{rest: bounds}, make([]wordRange, n)
		x.ranges(got)
		if x.damaged || !slices.Equal(got, ranges) {
			t.Errorf("%d pages range over %v, want %v", n, got, ranges)
		}
		x = indexReader{rest: bounds}
		x.ranges(got[1:])
		if !x.damaged {
			t.Errorf("%d pages passed for one fewer", n)
		}
		for size := range len(offsets) - 1 { // the last byte only ends the struct
			x = indexReader{rest: offsets[:size]}
			x.locations()
			if !x.damaged {
				t.Fatalf("%d bytes of %d passed", size, len(offsets))
			}
		}
	}
}

func FuzzPageIndex(f *testing.F) {
	offsets, bounds, _, _ := sampleIndexes(16)
	f.Add(offsets)
	f.Add(bounds)
	f.Fuzz(func(t *testing.T, data []byte) {
		x := indexReader{rest: data}
		if pages := x.locations(); len(pages) > len(data) {
			t.Fatalf("%d pages from %d bytes", len(pages), len(data))
		}
		x = indexReader{rest: data}
		x.ranges(make([]wordRange, 16))
	})
}

func TestSeekWholeFindsWhatSeekDoes(t *testing.T) {
	st := &memory{}
	r := open(t, st, write(t, st, 0, mixedRows(1, 3000)))
	stored, measured := r.Cursor(nil), r.Cursor(nil)
	defer stored.Close()
	defer measured.Close()
	err := stored.eachLeaf(func(group, leaf int) error {
		if err := stored.Seek(t.Context(), group, leaf); err != nil {
			return err
		}
		if err := measured.SeekWhole(t.Context(), group, leaf); err != nil {
			return err
		}
		for i, box := range stored.Boxes() {
			wkb, want := must(stored.Geometry(i)), schemas.NoBox()
			if !box.IsEmpty() {
				want = must(schemas.BoxOf(wkb))
			}
			if got := measured.Boxes()[i]; got != want || !bytes.Equal(must(measured.Geometry(i)), wkb) {
				t.Fatalf("leaf %d, row %d: the box is %v, want %v", leaf, i, got, want)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
