package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestRowsSurviveTheWire(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var inferred []schemas.Value
	for _, text := range []string{"-7", "1.50", "True", "2026-01-31", "2026-01-31 12:00:00Z", "text"} {
		inferred = append(inferred, typing.Infer([]byte(text)))
	}
	values := append(inferred,
		schemas.IntValue(-1<<63), schemas.FloatValue(0.1), schemas.TimeValue(time.Unix(-5, 0)), schemas.DateValue(-9), schemas.StringValue(""), schemas.BytesValue([]byte{0}), schemas.JSONValue([]byte("[]")))
	var encoder RowEncoder
	var decoder RowDecoder
	for range 2000 {
		want := schemas.Row{Partition: random.Int32(), Offset: schemas.Offset(random.Int64()), Timestamp: -random.Int64N(9), Row: random.Int32()}
		want.Key, want.Geometry = [][]byte{nil, {}, {1}}[random.IntN(3)], [][]byte{nil, {1, 2}}[random.IntN(2)]
		for _, i := range random.Perm(len(values))[:random.IntN(len(values))] {
			want.Attributes = append(want.Attributes, schemas.Attribute{Name: fmt.Sprint("field", i), Value: values[random.IntN(len(values))]})
		}
		wire := encoder.Append(nil, &want.Shape, &want.Origin)
		var got schemas.Row
		err := decoder.Decode(wire, FieldNames(encoder.Fields()), &got)
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) || (got.Key == nil) != (want.Key == nil) ||
			!bytes.Equal(encoder.Append(nil, &got.Shape, &got.Origin), wire) {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
		if decoder.Decode(wire[:len(wire)-1], FieldNames(encoder.Fields()), &got) == nil {
			t.Fatalf("%v was read without its last byte", want)
		}
	}
}
