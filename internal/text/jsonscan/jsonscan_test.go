package jsonscan_test

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
)

func scan(data []byte) (value []byte, err error) {
	var s jsonscan.Scanner
	s.Reset(data, 0)
	value = s.Skip()
	s.End()
	return value, s.Err()
}

func TestDepthLimit(t *testing.T) {
	for depth, ok := range map[int]bool{jsonscan.MaxDepth: true, jsonscan.MaxDepth + 1: false, 1e6: false} {
		if _, err := scan([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))); (err == nil) != ok {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
}

func FuzzAgainstJSONText(f *testing.F) {
	for _, seed := range []string{
		` {"a":[1,-0.5e+3,true,false,null],"a":{}} `, `"\u00e9\ud83d\ude00\\\"é"`, `"\ud83d"`, "\"\xff\"", "\"\t\"", `"\`,
		`[1,]`, `{"a":1,}`, `{"a"}`, `[01]`, `1.`, `1e`, `nul`, "1\x00", `[}`, `1e999`, "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > jsonscan.MaxDepth {
			t.Skip()
		}
		value, err := scan(data)
		if valid := jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true)); valid != (err == nil) {
			t.Fatalf("%q: valid is %v, but the error is %v", data, valid, err)
		}
		if err != nil {
			return
		}
		if !bytes.Equal(value, bytes.TrimSpace(data)) {
			t.Fatalf("%q was skipped as %q", data, value)
		}
		if want, err := jsontext.AppendUnquote(nil, value); err == nil {
			var s jsonscan.Scanner
			s.Reset(data, 0)
			if !bytes.Equal(s.Text(), want) {
				t.Fatalf("%q is not read as %q", data, want)
			}
		}
	})
}
