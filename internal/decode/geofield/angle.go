package geofield

import (
	"bytes"
	"math"
	"strings"

	"github.com/shapeloom/shapeloom/internal/text/number"
)

// units are the marks that may follow degrees, minutes and seconds.
var units = [3][]string{{"°", "º", "˚", "deg", "d"}, {"′", "’", "´", "'", "m"}, {"″", "”", "''", "′′", "’’", `"`, "s"}}

// The letters of each axis' hemispheres, the negative one last, and its largest angle.
var (
	hemispheres = [2]string{AxisX: "EW", AxisY: "NS"}
	maxDegrees  = [2]float64{AxisX: 360, AxisY: 90}
)

// parseAngle reads degrees with any minutes and seconds: 46°33'28"N, N 46 33.5,
// -46:33:28, 46-33-28.1N, 46.5 S. It refuses what could mean something else, such as
// 4633.5N, or a hemisphere of the other axis.
func parseAngle(text []byte, axis Axis) (degrees float64, ok bool) {
	text, negative, lettered := cutSign(text, axis)
	marked, colons, scale := lettered, 0, 1.0
	for part := 0; len(text) > 0; part++ {
		if part == len(units) {
			return 0, false
		}
		value, length, rest := cutNumber(text, part)
		rest, unit := cutUnit(bytes.TrimLeft(rest, " "), part)
		if length == 0 || part > 0 && value > 60 || len(rest) > 0 && value != float64(int(value)) {
			return 0, false
		}
		if !unit && len(rest) > 1 && (rest[0] == ':' || rest[0] == '-' && lettered) {
			rest, colons = rest[1:], colons+1
		}
		degrees, scale = degrees+value/scale, scale*60
		text, marked = bytes.TrimLeft(rest, " "), marked || unit
	}
	if scale == 1 || !marked && colons == 0 || degrees > maxDegrees[axis] {
		return 0, false
	}
	if negative {
		degrees = -degrees
	}
	return degrees, true
}

// cutSign takes a hemisphere off either end, or else a sign off the start.
func cutSign(text []byte, axis Axis) (rest []byte, negative, lettered bool) {
	if len(text) == 0 {
		return nil, false, false
	}
	if i := strings.IndexByte(hemispheres[axis], text[len(text)-1]); i >= 0 {
		return bytes.TrimSpace(text[:len(text)-1]), i == 1, true
	}
	if i := strings.IndexByte(hemispheres[axis], text[0]); i >= 0 {
		return bytes.TrimSpace(text[1:]), i == 1, true
	}
	if rest, ok := bytes.CutPrefix(text, minusSign); ok {
		return rest, true, false
	}
	if text[0] == '-' || text[0] == '+' {
		return text[1:], text[0] == '-', false
	}
	return text, false, false
}

// cutNumber reads an unsigned number, and returns its length, or 0 if it has too many
// digits for its part. Its decimal mark may be a comma, unless it could set off thousands.
func cutNumber(text []byte, part int) (value float64, length int, rest []byte) {
	const digits = "0123456789"
	rest = bytes.TrimLeft(text, digits)
	whole := len(text) - len(rest)
	if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',' && (part > 0 || bytes.Contains(rest, []byte("°")))) {
		rest = bytes.TrimLeft(rest[1:], digits)
	}
	length = len(text) - len(rest)
	if whole == 0 || whole > 3 || whole == 3 && part > 0 {
		return 0, 0, rest
	}
	value, _ = number.Parse(text[:length])
	if length > whole && text[whole] == ',' {
		value, _ = number.Parse(text[:whole])
		fraction, _ := number.Parse(text[whole+1 : length])
		value += fraction / math.Pow10(length-whole-1)
	}
	return value, length, rest
}

func cutUnit(text []byte, part int) (rest []byte, ok bool) {
	for _, unit := range units[part] {
		if rest, ok := bytes.CutPrefix(text, []byte(unit)); ok {
			return rest, true
		}
	}
	return text, false
}
