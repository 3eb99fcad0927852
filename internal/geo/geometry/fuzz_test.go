package geometry_test

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// expectSound checks WKB that a transcoder gave: simplefeatures finds the same
// box in it, and it survives being written and read again.
func expectSound(t *testing.T, wkb []byte) geom.Geometry {
	t.Helper()
	box, err := schemas.BoxOf(wkb)
	if err != nil {
		t.Fatalf("%x: %v", wkb, err)
	}
	g, err := geom.UnmarshalWKB(wkb, geom.NoValidate{})
	if err != nil {
		t.Fatalf("%x: simplefeatures: %v", wkb, err)
	}
	// A polygon's envelope there is only its shell's, but an invalid hole may stick out.
	low, high, ok := g.DumpCoordinates().Envelope().MinMaxXYs()
	if b := box; ok == b.IsEmpty() || ok && (low != geom.XY{X: b.MinX, Y: b.MinY} || high != geom.XY{X: b.MaxX, Y: b.MaxY}) {
		t.Fatalf("%s has box %v", g.AsText(), b)
	}
	text, err := geometry.ToWKT(nil, wkb)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := geometry.ToWKT(nil, fromWKT(t, string(text))); !bytes.Equal(again, text) {
		t.Fatalf("%s came back as %s", text, again)
	}
	return g
}

func expectSame(t *testing.T, input []byte, ours, theirs geom.Geometry) {
	t.Helper()
	// Where simplefeatures meets mixed dimensions or a fourth number, it drops ordinates.
	if ours.ForceCoordinatesType(theirs.CoordinatesType()).AsText() != theirs.AsText() {
		t.Fatalf("%q is %s, but simplefeatures reads %s", input, ours.AsText(), theirs.AsText())
	}
}

func FuzzWKT(f *testing.F) {
	for _, text := range samples {
		f.Add([]byte(text))
	}
	for _, d := range dialects {
		f.Add([]byte(d.text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		wkb, _, err := geometry.AppendText(nil, text)
		theirs, theirErr := geom.UnmarshalWKT(string(text))
		if err == nil && theirErr == nil {
			expectSame(t, text, expectSound(t, wkb), theirs)
		} else if err == nil {
			expectSound(t, wkb)
		}
		if theirErr == nil && theirs.CoordinatesType() == geom.DimXY {
			fromWKT(t, theirs.AsText())
		}
	})
}

func FuzzWKB(f *testing.F) {
	for _, text := range samples {
		f.Add(fromWKT(f, text))
	}
	f.Add([]byte("\x00\x20\x00\x00\x04\x00\x00\x10\xe6\x00\x00\x00\x01\x00\x00\x00\x00\x01" + "0123456789abcdef"))
	f.Fuzz(func(t *testing.T, input []byte) {
		wkb, _, err := geometry.AppendWKB(nil, input)
		if err != nil {
			return // simplefeatures would allocate whatever a false count claims
		}
		ours := expectSound(t, wkb)
		if theirs, err := geom.UnmarshalWKB(input, geom.NoValidate{}); err == nil && !bytes.ContainsAny(input, "\x20\x40\x60\x80\xa0\xc0\xe0") {
			expectSame(t, input, ours, theirs)
		}
	})
}

func FuzzGeoJSON(f *testing.F) {
	for _, text := range samples {
		json, err := geometry.ToGeoJSON(nil, fromWKT(f, text))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(json)
	}
	for _, d := range dialects {
		f.Add([]byte(d.text))
	}
	f.Fuzz(func(t *testing.T, json []byte) {
		wkb, err := geometry.AppendGeoJSON(nil, json)
		if err != nil {
			return
		}
		ours := expectSound(t, wkb)
		if !jsontext.Value(json).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Fatalf("%q is not JSON", json)
		}
		// simplefeatures takes "Type" for "type", and keeps the empty ring of [[]].
		caseless := bytes.Count(bytes.ToLower(json), []byte(`"coordinates"`)) != bytes.Count(json, []byte(`"coordinates"`)) ||
			bytes.Count(bytes.ToLower(json), []byte(`"type"`)) != bytes.Count(json, []byte(`"type"`))
		if theirs, err := geom.UnmarshalGeoJSON(json, geom.NoValidate{}); err == nil && !caseless && !strings.Contains(theirs.AsText(), "(EMPTY)") {
			expectSame(t, json, ours, theirs)
		}
	})
}
