package decode_test

import (
	"slices"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/schemas"
)

// placeSink asks its decoder where each shape is.
type placeSink struct {
	tally
	decoder *decode.Decoder
	places  []string
}

func (s *placeSink) Shape(*schemas.Shape) error {
	s.places = append(s.places, s.decoder.Place())
	return nil
}

func TestPlaceOfEachShape(t *testing.T) {
	for name, c := range map[string]struct {
		value string
		want  []string
	}{
		"csv":         {"x,y,n\n1,2,\"a\nb\"\nbad\n3,4,c", []string{"f:11", "f:14"}},
		"json":        {"{\"x\":1,\"y\":2}\n\n{\"x\":1,\"y\":2}", []string{"f:10", "f:12"}},
		"wkt":         {"POINT (1 2)\nPOINT (3 4)", []string{"f:10", "f:11"}},
		packed.Format: {string(packedRecord(2)), []string{"f:10", "f:11"}},
	} {
		sink := &placeSink{decoder: fileDecoder(t, schemas.Format{Name: name})}
		record := &schemas.Record{Value: []byte(c.value), Headers: []schemas.Header{{Key: decode.PlaceHeader, Value: []byte("f:10")}}}
		if err := sink.decoder.Decode(t.Context(), record, sink); err != nil || !slices.Equal(sink.places, c.want) {
			t.Errorf("%s: got %q and %v, want %q", name, sink.places, err, c.want)
		}
		record.Headers, sink.places = nil, nil
		if err := sink.decoder.Decode(t.Context(), record, sink); err != nil || sink.places[0] != "" {
			t.Errorf("%s with no header: got %q and %v", name, sink.places, err)
		}
	}
}
