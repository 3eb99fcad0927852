package csv

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// Validate refuses a dialect that no file could have.
func Validate(format schemas.Format) error {
	if format.Decimal != "" && format.Decimal != "." && format.Decimal != "," {
		return fmt.Errorf(`the decimal mark %q is neither "." nor ","`, format.Decimal)
	}
	_, err := NewScanner(cmp.Or(format.Delimiter, ","), format.Quotes)
	return err
}

// Describe returns the format with which the rows under the header are read: what was
// asked, and for the rest what the first rows show.
func (h *Header) Describe(format schemas.Format) (schemas.Format, error) {
	at, err := geofield.Find(format, h.names, h.holdsShapes)
	if err != nil {
		return format, err
	}
	if at.X < 0 && format.Z != "" {
		return format, errors.New("--z goes with --x and --y, and the shapes here are in one column: leave it out, or give all three")
	}
	at.Name(&format, h.names)
	format.Name, format.Columns, format.Delimiter, format.Padded = "csv", h.given, h.delimiter, h.padded
	if at.UsualZ && at.Z >= 0 && h.holdsText(at.Z) {
		at.Z, format.Z = -1, geofield.NoHeight
	}
	if format.Decimal == "" {
		format.Decimal, err = h.decimalMark(at)
	}
	return format, cmp.Or(err, h.refuseTotals(at))
}

// refuseTotals finds a sampled row of totals, whose sums would pass for a position.
// Further down a file they lie off the globe.
func (h *Header) refuseTotals(at geofield.Columns) error {
	var sumX, sumY float64
	for i, row := range h.sample {
		if at.X < 0 || max(at.X, at.Y) >= len(row) {
			continue
		}
		x, y := sampled(row[at.X]).Value, sampled(row[at.Y]).Value
		const rounding = 0.01
		if i > 1 && x != 0 && math.Abs(x-sumX) < rounding && math.Abs(y-sumY) < rounding {
			if label := slices.IndexFunc(row, totalPattern().MatchString); label >= 0 {
				return fmt.Errorf("the row %.40q holds the sums of the coordinates above it, which are not a position: delete it", row[label])
			}
		}
		sumX, sumY = sumX+x, sumY+y
	}
	return nil
}

var totalPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)^(grand |sub)?(total|sum|gesamt)`) })

// sampled reads a cell before the decimal mark is known. What is not a number is not present.
func sampled(cell string) (c geofield.Coordinate) {
	c.Parse([]byte(strings.Replace(cell, ",", ".", 1)), geofield.AxisZ)
	return c
}

// holdsText reports whether no fewer of a column's sampled cells are text than numbers.
func (h *Header) holdsText(column int) bool {
	texts, numbers := 0, 0
	for cell := range h.cells(column) {
		if sampled(cell).Present {
			numbers++
		} else if !geofield.IsMissing([]byte(cell)) {
			texts++
		}
	}
	return texts > 0 && texts >= numbers
}

// holdsShapes reports whether any sampled cell of a column is a geometry.
func (h *Header) holdsShapes(column int) bool {
	for cell := range h.cells(column) {
		if _, _, err := geometry.AppendText(nil, []byte(cell)); err == nil || strings.HasPrefix(cell, "{") {
			return true
		}
	}
	return false
}

// cells yields a column's sampled cells that are not empty.
func (h *Header) cells(column int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, row := range h.sample {
			if column < len(row) && row[column] != "" && !yield(row[column]) {
				return
			}
		}
	}
}

// decimalPattern matches a number with one mark in it. Its group matches
// those where the mark might also set off thousands.
var decimalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(?:([1-9]\d{0,2}[.,]\d{3})|\d+[.,]\d+(?:[eE][-+]?\d+)?)$`)
})

// evidence counts cells that show each decimal mark, and keeps one that may or may not.
type evidence struct {
	points, commas int
	doubtful       string
}

// add takes 1.234 for a decimal in a coordinate, and for nothing elsewhere.
func (e *evidence) add(cell string, coordinate bool) {
	if len(cell) > 40 || !strings.ContainsAny(cell, ".,") {
		return
	}
	switch match, comma := decimalPattern().FindStringSubmatch(cell), strings.Contains(cell, ","); {
	case match == nil, !comma && !coordinate && match[1] != "":
	case !comma:
		e.points++
	case match[1] == "":
		e.commas++
	default:
		e.doubtful = cell
	}
}

// decimalMark goes by the coordinates or, if they do not tell and the delimiter is
// a semicolon, by the other numbers.
func (h *Header) decimalMark(at geofield.Columns) (string, error) {
	var coordinates, others evidence
	for _, row := range h.sample {
		for i, cell := range row {
			if at.Has(i) && i != at.Pair {
				coordinates.add(cell, true)
			} else if h.delimiter == ";" {
				others.add(cell, false)
			}
		}
	}
	for _, e := range []evidence{coordinates, others} {
		if e.commas > e.points {
			return ",", nil
		}
		if e.points > 0 {
			return "", nil
		}
	}
	if cell := cmp.Or(coordinates.doubtful, others.doubtful); cell != "" {
		return "", fmt.Errorf("the comma in %s may be a decimal mark or set off thousands: give --decimal , or --decimal . to say which", cell)
	}
	return "", nil
}
