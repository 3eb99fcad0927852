package packed_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/schemas"
)

// stored is each value's tag and bytes, as docs/produced-records.md gives them.
var stored = map[string]schemas.Value{
	"\x01\x02":                             schemas.BoolValue(true),
	"\x02\x03":                             schemas.IntValue(-2),
	"\x03\x00\x00\x00\x00\x00\x00\xf8\x3f": schemas.FloatValue(1.5),
	"\x04\x01\x01\x00\x00\x00\x00\x00\x00": schemas.UnixMicroValue(257),
	"\x05\x01":                             schemas.DateValue(-1),
	"\x06\x02hi":                           schemas.StringValue("hi"),
	"\x07\x01\xff":                         schemas.BytesValue([]byte{0xff}),
	"\x08\x02{}":                           schemas.JSONValue([]byte("{}")),
	"\x81\x00\x05FALSE":                    schemas.BoolValue(false).Spelled([]byte("FALSE")),
	"\x82\x0e\x00":                         schemas.IntValue(7).Spelled(nil),
}

var rowStart = "\x03wkb" + strings.Repeat("\x00", 12)

func TestStoredBytes(t *testing.T) {
	var kinds []schemas.Kind
	for bytes, value := range stored {
		kinds = append(kinds, value.Kind())
		var e packed.Encoder
		row := e.AppendRow(nil, &schemas.Shape{Geometry: []byte("wkb"), Attributes: []schemas.Attribute{{Name: "null"}, {Name: "v", Value: value}}})
		if want := rowStart + "\x01" + bytes; string(row) != want || string(e.AppendNames(nil)) != "\x07\x04null\x01v" {
			t.Errorf("%s is written as %q under %q, want %q", value, row, e.AppendNames(nil), want)
		}
		values := make([]schemas.Value, 2)
		wkb, err := packed.ReadRow(row, []string{"null", "v"}, values)
		if err != nil || string(wkb) != "wkb" || !slices.Equal(values, []schemas.Value{{}, value}) {
			t.Errorf("%q is read as %q, %v and %v, want %s", row, wkb, values, err, value)
		}
		for cut := len(rowStart) + 1; cut < len(row); cut++ {
			if _, err := packed.ReadRow(row[:cut], []string{"null", "v"}, values); err == nil {
				t.Errorf("%q is read, though it is cut short", row[:cut])
			}
		}
	}
	for kind := schemas.Bool; kind <= schemas.JSON; kind++ {
		if !slices.Contains(kinds, kind) {
			t.Errorf("no stored bytes for %s", kind)
		}
	}
}

func TestAFramedRowIsTheRowInAFrame(t *testing.T) {
	var encoder packed.Encoder
	var got, want []byte
	for _, size := range []int{0, 5, 200, 200, 1 << 15, 3, 114, 115, 1 << 15, 300} {
		shape := schemas.Shape{Geometry: bytes.Repeat([]byte{byte(size)}, size)}
		got, want = encoder.AppendFramedRow(got, &shape), packed.AppendFrame(want, encoder.AppendRow(nil, &shape))
		if !bytes.Equal(got, want) {
			t.Fatalf("they differ at a geometry of %d bytes", size)
		}
	}
}
