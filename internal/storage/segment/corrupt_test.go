package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestEveryFlippedByteIsCaught(t *testing.T) {
	st, rows := &memory{}, mixedRows(1, 70)
	meta, want := write(t, st, 0, rows), showAll(rows, nil)
	data := st.data.Bytes()
	for at := range data {
		mask := byte(1) << (at % 8)
		data[at] ^= mask
		if err := Verify(t.Context(), st, meta); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("byte %d: Verify gave %v", at, err)
		}
		r, err := Open(t.Context(), st, meta)
		if err == nil {
			err = r.Scan(t.Context(), func(*schemas.Row) error { return nil })
		}
		if err == nil {
			checkEqual(t, must(scan(t, r)), want)
		} else if !errors.Is(err, ErrCorrupt) {
			t.Fatalf("byte %d: Scan gave %v", at, err)
		}
		data[at] ^= mask
	}
}

func TestVerifyNamesEachFault(t *testing.T) {
	st := &memory{}
	sound := write(t, st, 0, mixedRows(1, 2000))
	r, original := open(t, st, sound), slices.Clone(st.data.Bytes())
	chunks := r.groups[0].chunks
	kind, same := &chunks[firstAttribute+r.places()["kind"]], &chunks[firstAttribute+r.places()["same"]]
	flip := func(at int64) func(*manifest.Segment) { return func(*manifest.Segment) { st.data.Bytes()[at] ^= 4 } }
	for _, test := range []struct {
		name   string
		damage func(*manifest.Segment)
		want   string
	}{
		{"magic", flip(0), "the file does not match its checksum"},
		{"page header", flip(chunks[geometryColumn].start + 3), `row group 0, column "geometry": the page header is damaged`},
		{"page", flip(chunks[boxColumn+1].end - 1), `column "bbox.ymin": the page does not match its checksum`},
		{"dictionary header", flip(kind.start + 1), `column "kind": the page header is damaged`},
		{"dictionary", flip(kind.dataStart - 1), `column "kind": the page does not match its checksum`},
		{"constant column", flip(same.end - 1), "the file does not match its checksum"},
		{"column index", flip(chunks[boxColumn].columnIndex.start + 9), "the page index and footer do not match"},
		{"offset index", flip(kind.offsetIndex.start + 4), "the page index and footer do not match"},
		{"footer", flip(sound.Bytes - 100), "the page index and footer do not match"},
		{"footer length", flip(sound.Bytes - 5), "the page index and footer do not match"},
		{"truncated", func(*manifest.Segment) { st.data.Truncate(1000) }, "the file is truncated"},
		{"extended", func(*manifest.Segment) { st.data.WriteByte(0) }, "the file goes on past"},
		{"size", func(m *manifest.Segment) { m.Bytes = 1 << 50 }, "the file is truncated"},
		{"tail", func(m *manifest.Segment) { m.Tail = -1 }, "the log puts its tail at byte -1"},
		{"rows", func(m *manifest.Segment) { m.Rows++ }, "it holds 2000 rows, and the log says 2001"},
		{"extent", func(m *manifest.Segment) { m.Extent.MaxX-- }, "row group 0 lies outside the extent"},
		{"times", func(m *manifest.Segment) { m.MinTime++ }, "row group 0 lies outside the extent or the times"},
		{"offsets", func(m *manifest.Segment) { m.Offsets = nil }, "lies outside the offsets"},
		{"cell", func(m *manifest.Segment) { m.Cell = manifest.NullCell }, "does not belong in cell -1"},
	} {
		meta := sound
		test.damage(&meta)
		if err := Verify(t.Context(), st, meta); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %s", test.name, err, test.want)
		}
		st.data.Reset()
		st.data.Write(original)
	}
}

// A faulty writer would leave these behind sound checksums.
func TestVerifyNamesFaultsOfTheTree(t *testing.T) {
	st := &memory{}
	sound := write(t, st, 0, mixedRows(1, 2000))
	r, original := open(t, st, sound), slices.Clone(st.data.Bytes())
	box := func(edge float64) []byte {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(edge)))
	}
	leaf := must(r.Leaves(0))[1].Box
	for _, test := range []struct {
		old, new []byte
		want     string
	}{
		{box(leaf.MaxX), box(1000), "leaf 1 lies outside row group 0"},
		{box(leaf.MaxX), box(leaf.MaxX - 0.001), "it lies outside its leaf"},
		{[]byte(`{"version":1,`), []byte(`{"version":2,`), "has format version 2, and this shapeloom reads up to 1: upgrade"},
	} {
		meta, tail := sound, bytes.Replace(original[sound.Tail:], test.old, test.new, 1)
		meta.TailChecksum = crc32.Checksum(tail, castagnoli)
		copy(st.data.Bytes()[meta.Tail:], tail)
		if err := Verify(t.Context(), st, meta); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
	row := schemas.Row{Geometry: point(1, 1)}
	if err := verifyRow(&row, schemas.Box{}, Node{}, &sound); err == nil || err.Error() != "its bbox does not cover its geometry" {
		t.Errorf("a box beside its geometry gave %v", err)
	}
}
