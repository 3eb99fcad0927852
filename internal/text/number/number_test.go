package number_test

import (
	"encoding/json/jsontext"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/shapeloom/shapeloom/internal/text/number"
)

func expectAsStrconv(t *testing.T, text string) {
	t.Helper()
	want, err := strconv.ParseFloat(text, 64)
	if got, ok := number.Parse([]byte(text)); ok != (err == nil) || ok && math.Float64bits(got) != math.Float64bits(want) {
		t.Fatalf("%q is %v, %v; strconv says %v, %v", text, got, ok, want, err)
	}
}

func TestEveryLengthRoundsAsStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300_000 {
		digits := strconv.FormatUint(random.Uint64()>>random.IntN(24), 10)
		point := random.IntN(len(digits) + 1)
		expectAsStrconv(t, digits[:point]+"."+digits[point:])
		// Halfway between two floats, and just either side of that.
		odd := strconv.FormatUint(1<<53+random.Uint64N(1<<52)<<1+1, 10)
		expectAsStrconv(t, odd+[]string{"", ".000", ".001"}[random.IntN(3)])
		expectAsStrconv(t, strconv.FormatUint(1<<52+random.Uint64N(1<<52), 10)+[]string{".5", ".499", ".501"}[random.IntN(3)])
	}
}

func FuzzPrefix(f *testing.F) {
	for _, text := range []string{"", "-", "-0", "+.5", "1.", "01", "1e", "1e+5x", "1e999", "1.5.2", "9999999999999999999", "0.00000000000000000001", "Inf", "1_0"} {
		f.Add(text)
	}
	decimal := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	json := regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		match := decimal.FindString(text)
		expectAsStrconv(t, match)
		wantJSON := 0
		if json.MatchString(match) {
			wantJSON = len(match)
		}
		if n := number.JSONLength([]byte(text)); n != wantJSON {
			t.Fatalf("%q has JSON length %d, want %d", text, n, wantJSON)
		}
		want, wantLength := 0.0, 0
		if parsed, err := strconv.ParseFloat(match, 64); err == nil {
			want, wantLength = parsed, len(match)
		}
		if got, n := number.Prefix([]byte(text)); got != want || n != wantLength {
			t.Fatalf("%q starts with %v of length %d, want %v of %d", text, got, n, want, wantLength)
		}
		if got, n, _ := number.JSONPrefix([]byte(text)); n != min(wantJSON, wantLength) || n > 0 && got != want {
			t.Fatalf("%q starts with JSON %v of length %d", text, got, n)
		}
	})
}

func TestAppendIsShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200_000 {
		f := float64(random.Int64()>>random.IntN(63)) / math.Pow10(random.IntN(10))
		for _, f := range []float64{f, -f, math.Nextafter(f, 0)} {
			if got, want := number.Append(nil, f), jsontext.AppendFloat(nil, f, 64); string(got) != string(want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}
