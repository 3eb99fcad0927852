package schemas

import (
	"math"
	"testing"
	"time"
)

func TestAccessorsOfAnotherKind(t *testing.T) {
	noon := time.Date(1970, 1, 2, 12, 0, 0, 0, time.UTC)
	type accessed struct {
		Bool  bool
		Int   int64
		Float float64
		Time  time.Time
		Data  string
	}
	for _, c := range []struct {
		value Value
		want  accessed
	}{
		{Value{}, accessed{}},
		{BoolValue(true).Spelled([]byte("TRUE")), accessed{Bool: true}},
		{IntValue(-7), accessed{Int: -7, Float: -7}},
		{FloatValue(2.5).Spelled([]byte("2.50")), accessed{Int: 2, Float: 2.5}},
		{FloatValue(math.Inf(1)), accessed{Float: math.Inf(1)}},
		{TimeValue(noon), accessed{Int: 36 * 3600e6, Time: noon}},
		{DateValue(1), accessed{Int: 1, Time: noon.Add(-12 * time.Hour)}},
		{StringValue("12"), accessed{Data: "12"}},
		{BytesValue([]byte{1}), accessed{Data: "\x01"}},
		{JSONValue([]byte("[]")), accessed{Data: "[]"}},
	} {
		v := c.value
		if got := (accessed{v.Bool(), v.Int(), v.Float(), v.Time(), string(v.Data())}); got != c.want {
			t.Errorf("%v %v: got %+v, want %+v", v.Kind(), v, got, c.want)
		}
	}
}
