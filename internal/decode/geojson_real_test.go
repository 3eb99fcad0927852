package decode_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

type referenceFeature struct {
	Geometry   jsontext.Value            `json:"geometry"`
	Properties map[string]jsontext.Value `json:"properties"`
	ID         jsontext.Value            `json:"id"`
}

// referenceSink compares each shape with the next feature as other libraries read it.
type referenceSink struct {
	t    *testing.T
	left []referenceFeature
}

func (s *referenceSink) Reject(r schemas.Reject) error {
	s.t.Fatalf("%.200s: %s", r.Data, r.Reason)
	return nil
}

func (s *referenceSink) Shape(shape *schemas.Shape) error {
	want := s.left[0]
	s.left = s.left[1:]
	if want.Geometry.Kind() == '{' {
		g, err := geom.UnmarshalGeoJSON(want.Geometry, geom.NoValidate{})
		if err != nil || !bytes.Equal(g.AsBinary(), shape.Geometry) {
			s.t.Fatalf("%.200s differs: %v", want.Geometry, err)
		}
	} else if shape.Geometry != nil {
		s.t.Fatal("a null geometry was filled in")
	}
	if want.ID != nil {
		want.Properties["id"] = want.ID
	}
	if len(shape.Attributes) != len(want.Properties) {
		s.t.Fatalf("%d attributes, want %d", len(shape.Attributes), len(want.Properties))
	}
	for _, a := range shape.Attributes {
		value, got := want.Properties[a.Name], jsontext.Value(a.Value.AppendJSON(nil))
		if value.Canonicalize() != nil || got.Canonicalize() != nil || !bytes.Equal(got, value) {
			s.t.Fatalf("%s is %s, want %s", a.Name, got, value)
		}
	}
	return nil
}

func TestRealCollectionsAsOneRecord(t *testing.T) {
	for _, name := range []string{"earthquakes", "us_counties", "world_110m_uncut_antimeridian"} {
		text, err := os.ReadFile(testenv.Data(t, "files/"+name+".geojson"))
		if err != nil {
			t.Fatal(err)
		}
		var collection struct {
			Features []referenceFeature `json:"features"`
		}
		if err := json.Unmarshal(text, &collection); err != nil || len(collection.Features) == 0 {
			t.Fatal(name, err)
		}
		decoder, err := decode.New(schemas.Format{}, decode.Options{})
		if err != nil {
			t.Fatal(err)
		}
		sink := referenceSink{t, collection.Features}
		if err := decoder.Decode(t.Context(), &schemas.Record{Value: text}, &sink); err != nil || len(sink.left) > 0 {
			t.Errorf("%s: %d features were not read: %v", name, len(sink.left), err)
		}
	}
}
