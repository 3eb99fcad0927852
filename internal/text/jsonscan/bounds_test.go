package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
)

func FuzzBounds(f *testing.F) {
	for _, seed := range []string{`{"a":[[1,2],{"b":"}\"\\"},[{}]]} {}`, `{"a":[1,{"b":2}`, `{"a:1},{"b":2}`, "null,{}", `{ "a" : { } }`} {
		f.Add([]byte(seed), uint8(7))
	}
	f.Fuzz(func(t *testing.T, text []byte, seen uint8) {
		var j jsonscan.Bounds
		n, whole := j.Object(text, true)
		if n == 0 && len(text) > 0 || n > len(text) {
			t.Fatalf("got length %d of %d", n, len(text))
		}
		if early, _ := j.Object(text[:min(int(seen), len(text))], false); early != 0 && early != n {
			t.Fatalf("got length %d from part of the text and %d from all", early, n)
		}
		var want json.RawMessage
		if json.NewDecoder(bytes.NewReader(text)).Decode(&want) == nil && text[0] == '{' && (!whole || n != len(want)) {
			t.Fatalf("got %q (whole: %t), want %s", text[:n], whole, want)
		}
	})
}
