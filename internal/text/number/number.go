// Package number reads and writes decimal numbers without allocating. It is
// the one place where coordinates and attribute values are parsed.
package number

import (
	"math"
	"math/bits"
	"strconv"
	"unsafe"
)

// powers are those of ten that a uint64 holds. A float64 holds them exactly too.
var powers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// Prefix reads the decimal number that text starts with and returns its length,
// or 0 if there is none or it overflows. It takes a sign, a bare leading or
// trailing point and an exponent, but no NaN, infinity, hex or underscore.
func Prefix(text []byte) (f float64, n int) {
	f, n, _ = prefix(text, false)
	return f, n
}

// JSONPrefix is Prefix for a number written as JSON demands. whole says that it has only digits, after any sign.
func JSONPrefix(text []byte) (f float64, n int, whole bool) { return prefix(text, true) }

// Parse reads text as one whole decimal number.
func Parse(text []byte) (f float64, ok bool) {
	f, n := Prefix(text)
	return f, n > 0 && n == len(text)
}

// JSONLength returns the length of the JSON number, of any size, that text
// starts with, or 0 if there is none.
func JSONLength(text []byte) int {
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start++
	}
	_, point := appendDigits(0, text, start)
	end := point
	if end < len(text) && text[end] == '.' {
		_, end = appendDigits(0, text, end+1)
	}
	if !isJSON(text, start, point, end) {
		return 0
	}
	return exponentEnd(text, end)
}

// isJSON checks a number whose digits run from start to end, with any fraction at point.
func isJSON(text []byte, start, point, end int) bool {
	return point > start && end != point+1 && text[0] != '+' && (text[start] != '0' || point == start+1)
}

func prefix(text []byte, json bool) (f float64, n int, whole bool) {
	start := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		start++
	}
	mantissa, point := appendDigits(0, text, start)
	n, decimals := point, 0
	if n < len(text) && text[n] == '.' {
		mantissa, n = appendDigits(mantissa, text, n+1)
		decimals = n - point - 1
	}
	digits := point - start + decimals
	if digits == 0 || json && !isJSON(text, start, point, n) {
		return 0, 0, false
	}
	if digits >= len(powers) || n < len(text) && text[n]|0x20 == 'e' {
		f, n = general(text[:exponentEnd(text, n)])
		return f, n, n == point
	}
	if mantissa <= 1<<53 {
		// Both operands are exact, so the one division rounds correctly.
		f = float64(int64(mantissa)) / powers[decimals]
	} else {
		f = divide(mantissa, uint64(powers[decimals]))
	}
	if text[0] == '-' {
		f = -f
	}
	return f, n, n == point
}

func appendDigits(mantissa uint64, text []byte, at int) (uint64, int) {
	for ; uint(at) < uint(len(text)) && text[at]-'0' <= 9; at++ {
		mantissa = mantissa*10 + uint64(text[at]-'0')
	}
	return mantissa, at
}

// divide returns the float64 nearest to a/b, for numbers printed with 16 to 19 digits.
func divide(a, b uint64) float64 {
	zerosA, zerosB := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	a <<= zerosA
	// The quotient has 62 or 63 bits. A remainder sets the last, so that it is never taken for a tie.
	quotient, remainder := bits.Div64(a>>2, a<<62, b<<zerosB)
	scale := math.Float64frombits(uint64(1023-62-zerosA+zerosB) << 52)
	return float64(int64(quotient|min(remainder, 1))) * scale
}

func general(text []byte) (f float64, n int) {
	f, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
	if err != nil {
		return 0, 0
	}
	return f, len(text)
}

func exponentEnd(text []byte, at int) int {
	if at == len(text) || text[at]|0x20 != 'e' {
		return at
	}
	i := at + 1
	if i < len(text) && (text[i] == '-' || text[i] == '+') {
		i++
	}
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		at = i + 1
	}
	return at
}
