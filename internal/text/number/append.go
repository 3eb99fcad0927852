package number

import (
	"encoding/json/jsontext"
	"math"
	"strconv"
)

// Append appends a finite f as JSON, with the fewest digits that read back the same.
func Append(dst []byte, f float64) []byte {
	// Most coordinates were written with a few decimals. No two numbers of 15 digits
	// share a float64, so one that reads back is the shortest.
	const decimals, scale, largest = 7, 1e7, 1e8
	size := math.Abs(f)
	scaled := int64(min(size, largest)*scale + 0.5)
	if size < 1 || size >= largest || float64(scaled)/scale != size {
		return jsontext.AppendFloat(dst, f, 64)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	// A leading 1 keeps the fraction's zeros, and then makes way for the point.
	dst = strconv.AppendInt(strconv.AppendInt(dst, scaled/scale, 10), scaled%scale+scale, 10)
	dst[len(dst)-decimals-1] = '.'
	end := len(dst)
	for dst[end-1] == '0' {
		end--
	}
	if dst[end-1] == '.' {
		end--
	}
	return dst[:end]
}
