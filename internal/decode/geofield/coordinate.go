package geofield

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// Axis is a coordinate's place in a point.
type Axis int

// The axes.
const (
	AxisX Axis = iota
	AxisY
	AxisZ
)

// Coordinate is one cell of a point. The zero Coordinate is blank.
type Coordinate struct {
	Value   float64
	Present bool
}

var minusSign = []byte("−") // as copied from a web page

// Parse reads a number, an angle such as 46°33'28"N, or a blank, and reports whether it could.
func (c *Coordinate) Parse(text []byte, axis Axis) bool {
	c.Value, c.Present = number.Parse(text)
	return c.Present || c.parseOther(bytes.TrimSpace(text), axis)
}

func (c *Coordinate) parseOther(text []byte, axis Axis) bool {
	if IsMissing(text) {
		return true
	}
	digits, negative := bytes.CutPrefix(text, minusSign)
	c.Value, c.Present = number.Parse(digits)
	switch {
	case c.Present && negative:
		c.Value, c.Present = -c.Value, digits[0] != '-' && digits[0] != '+'
	case !c.Present && axis != AxisZ:
		c.Value, c.Present = parseAngle(text, axis)
	}
	return c.Present
}

// Set is Parse for a value of any kind. NaN is a blank, as data frames mean it.
func (c *Coordinate) Set(v schemas.Value, axis Axis) bool {
	switch v.Kind() {
	case schemas.Int, schemas.Float:
		c.Value = v.Float()
		c.Present = !math.IsNaN(c.Value)
		return !math.IsInf(c.Value, 0)
	case schemas.Text, schemas.JSON:
		return c.Parse(v.Data(), axis)
	}
	*c = Coordinate{}
	return v.Kind() == schemas.Null
}

// IsMissing knows how data frames, spreadsheets and databases write a missing
// geometry or coordinate.
func IsMissing(text []byte) bool {
	var buffer [5]byte
	if len(text) > len(buffer) {
		return false
	}
	switch string(lowered(buffer[:], text)) {
	case "", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none", `\n`:
		return true
	}
	return false
}

// maxPairBytes is more than two angles need.
const maxPairBytes = 120

var errNotPair = errors.New("is not a pair of coordinates, such as (40.7, -73.9)")

// ParsePair reads two coordinates in one text, such as (40.7, -73.9), as x and y. Both may be blank.
func ParsePair(text []byte, latFirst bool) (point [3]Coordinate, err error) {
	pair := bytes.TrimSpace(text)
	if n := len(pair); n >= 2 && (pair[0] == '(' && pair[n-1] == ')' || pair[0] == '[' && pair[n-1] == ']') {
		pair = bytes.TrimSpace(pair[1 : n-1])
	}
	if IsMissing(pair) {
		return point, nil
	}
	first, second := AxisX, AxisY
	if latFirst {
		first, second = AxisY, AxisX
	}
	for i := 0; i < len(pair) && len(pair) <= maxPairBytes; i++ {
		if c := pair[i]; c != ',' && c != ';' && c != ' ' || !point[first].Parse(pair[:i], first) || !point[second].Parse(pair[i+1:], second) {
			continue
		}
		if y := point[AxisY].Value; latFirst && math.Abs(y) > 90 {
			return point, fmt.Errorf("%v is not a latitude: if the longitude comes first, give --lonlat", y)
		}
		if point[first].Present == point[second].Present {
			return point, nil
		}
	}
	return point, fmt.Errorf("%.40q %w", text, errNotPair)
}

// PairHint says how to read a field whose text looks like a pair of coordinates, and
// is empty for any other text. Which of the two comes first is for the user to say.
func PairHint(name string, text []byte) string {
	for _, latFirst := range []bool{true, false} {
		// Without a point or a bracket, 40,7 is more likely one number.
		if point, err := ParsePair(text, latFirst); err == nil && point[AxisX].Present && bytes.ContainsAny(text, ".([°") {
			return fmt.Sprintf("%.40q holds pairs such as %q: give --latlon %[1]q if the latitude comes first, or else --lonlat %[1]q", name, text)
		}
	}
	return ""
}
