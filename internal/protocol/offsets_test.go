package protocol

import (
	"testing"

	"github.com/shapeloom/shapeloom/schemas"
)

// Each byte of the input says whether the set has that offset.
func FuzzOffsets(f *testing.F) {
	f.Add([]byte{1, 1, 0, 0, 1, 0, 1})
	f.Add([]byte("AAE="))
	f.Fuzz(func(t *testing.T, has []byte) {
		var sent, got Offsets
		_ = got.UnmarshalText(has) // which must not panic
		for offset, b := range has {
			sent.Add(schemas.Range{Start: schemas.Offset(offset), End: schemas.Offset(offset + int(b&1))})
		}
		text, _ := sent.MarshalText()
		if err := got.UnmarshalText(text); err != nil {
			t.Fatal(err)
		}
		for offset, b := range append(has, 0) {
			if got.Holds(schemas.Offset(offset)) != (b&1 == 1) {
				t.Fatalf("%v is wrong at %d", got, offset)
			}
		}
	})
}
