// Package number reads decimal numbers from bytes without allocating. It is
// the one place where coordinates and attribute values are parsed.
package number

import (
	"strconv"
	"unsafe"
)

// Powers of ten that a float64 holds exactly.
var powers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// Prefix reads the decimal number that text starts with and returns its length,
// or 0 if there is none or it overflows. It takes a sign, a bare leading or
// trailing point and an exponent, but no NaN, infinity, hex or underscore.
func Prefix(text []byte) (f float64, n int) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n++
	}
	var mantissa uint64
	start, decimals := n, 0
	for ; n < len(text) && text[n]-'0' <= 9; n++ {
		mantissa = mantissa*10 + uint64(text[n]-'0')
	}
	digits := n - start
	if n < len(text) && text[n] == '.' {
		n++
		for start = n; n < len(text) && text[n]-'0' <= 9; n++ {
			mantissa = mantissa*10 + uint64(text[n]-'0')
		}
		decimals = n - start
		digits += decimals
	}
	if digits == 0 {
		return 0, 0
	}
	end := exponentEnd(text, n)
	if end == n && digits < len(powers) {
		// Both operands are exact, so the one division rounds correctly.
		f = float64(mantissa) / powers[decimals]
		if text[0] == '-' {
			f = -f
		}
		return f, n
	}
	f, err := strconv.ParseFloat(unsafe.String(&text[0], end), 64)
	if err != nil {
		return 0, 0
	}
	return f, end
}

// Parse reads text as one whole decimal number.
func Parse(text []byte) (f float64, ok bool) {
	f, n := Prefix(text)
	return f, n > 0 && n == len(text)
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
