package typing_test

import (
	"encoding/json/jsontext"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

var inferences = map[schemas.Kind][]string{
	schemas.Null: {""},
	schemas.Bool: {"true", "FALSE"},
	schemas.Int:  {"0", "-7", "9007199254740993", "9223372036854775807", "-9223372036854775808"},
	schemas.Float: {
		"1.50", "-0", "0.0", "0e9", "1e3", "1.5E-3", "2e-05", "1E+05", "1.0E10", "5e-324", "0.30000000000000004", "0.1000000000000000055511151231257827",
	},
	schemas.Date: {"2024-02-29", "1969-12-31"},
	schemas.Time: {
		"2024-03-01T12:00:00Z", "2024-03-01T12:00:00.123456000+05:30", "2024-03-01 12:00:00+02", "2024-03-01T12:00:00-0700",
	},
	schemas.Text: {
		"4100123E2", "7E2", "12e3", "00501", "+4930123", "-", "1.", ".5", "1.e5", "1e", "1,5", " 1", "1 ", "0x10", "NaN", "yes", "12 eggs",
		"9223372036854775808", "-18446744073709551616", "0.1234567890123456789012", "1e999", "1e-999", "1.23456e-323",
		"2023-02-29", "2024-03-01T12:00:00", "2024-03-01 12:00:00.5", "2024-03-01T12:00:00.0000001Z", "2024-03-01T12:00:00.0000000001Z",
	},
}

func TestInferKinds(t *testing.T) {
	for want, texts := range inferences {
		for _, text := range texts {
			if got := typing.Infer([]byte(text)); got.Kind() != want || asText(got) != text {
				t.Errorf("%q is %s spelled %q, want %s", text, got.Kind(), asText(got), want)
			}
		}
	}
	want := time.Date(2024, 3, 1, 10, 0, 0, 500e6, time.UTC)
	if got := typing.Infer([]byte("2024-03-01 12:00:00.5+02")).Time(); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEveryPrintedFloatIsAFloat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "f")
		text := strconv.FormatFloat(f, 'e', rapid.SampledFrom([]int{-1, 16, 17, 30}).Draw(t, "precision"), 64)
		if got := typing.InferNumber([]byte(text)); got.Kind() != schemas.Float || got.Float() != f {
			t.Fatalf("%s is %s %s", text, got.Kind(), got)
		}
	})
}

func FuzzInferNumber(f *testing.F) {
	for _, texts := range inferences {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		typing.Infer([]byte(text))
		got := typing.InferNumber([]byte(text))
		isNumber := jsontext.Value(text).IsValid() && jsontext.Value(text).Kind() == '0' && text[0] > ' ' && text[len(text)-1] > ' '
		if isNumber != (got.Kind() != schemas.Null) {
			t.Fatalf("%q is %s", text, got.Kind())
		}
		whole, err := strconv.ParseInt(text, 10, 64)
		if isInt := isNumber && err == nil && text != "-0"; isInt != (got.Kind() == schemas.Int) || isInt && got.Int() != whole {
			t.Fatalf("%q is %s %s", text, got.Kind(), got)
		}
		if want, err := strconv.ParseFloat(text, 64); got.Kind() == schemas.Float && (err != nil || got.Float() != want) {
			t.Fatalf("%q is %s", text, got)
		}
	})
}

// asText returns what a text column would store.
func asText(v schemas.Value) string {
	stored, _ := typing.Fit(v, schemas.Text, nil)
	return string(stored.Data())
}

func TestATextColumnGetsEveryNumberAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300_000 {
		text := make([]byte, 1+random.IntN(10))
		for i := range text {
			text[i] = "00000001259..-e"[random.IntN(15)]
		}
		if got := asText(typing.Infer(text)); got != string(text) {
			t.Fatalf("%s became %s", text, got)
		}
	}
}
