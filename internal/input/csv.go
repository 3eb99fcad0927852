package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/text/split"
)

const (
	// maxTitleLines is how far down a header is looked for.
	maxTitleLines = 200
	// maxHeaderBytes limits a header, which every record repeats.
	maxHeaderBytes = 256 << 10
	sampleRows     = 1000
)

// csvHeader is a CSV file's header, and the first rows under it.
type csvHeader struct {
	csv       *split.CSV
	delimiter string
	given     []string
	names     []string
	padded    bool
	// start and end are the header's offsets.
	start, end int
	sample     [][]string
}

func (t *text) sendCSV(ctx context.Context) error {
	var found *csvHeader
	var cause error
	err := t.until(func() bool {
		found, cause = t.findHeader()
		return cause == nil && len(found.sample) > 0 || len(t.rest) >= windowBytes
	})
	if err != nil || isBlank(t.rest) {
		return err
	}
	if cause != nil {
		return cause
	}
	at, err := decode.FindShapeColumns(t.format, found.names, found.holdsShapes)
	if err != nil {
		return err
	}
	f := &t.format
	at.Name(f, found.names)
	f.Name, f.Columns, f.Delimiter, f.Padded = "csv", found.given, found.delimiter, found.padded
	if f.Decimal == "" {
		if f.Decimal, err = found.decimalMark(at); err != nil {
			return err
		}
	}
	t.advance(found.end)
	return t.sendRows(ctx, found.csv.Rows, found.csv.Blank)
}

// findHeader takes the first row that names the shape's columns under some
// delimiter. What lies above it is a title.
func (t *text) findHeader() (*csvHeader, error) {
	delimiters := []string{",", ";", "\t", "|"}
	if t.format.Delimiter != "" || t.format.Name == "tsv" {
		delimiters = []string{cmp.Or(t.format.Delimiter, "\t")}
	}
	if t.format.Columns != nil {
		return t.withoutHeader(delimiters)
	}
	var widest *csvHeader
	for start, line := 0, 0; line < maxTitleLines && start < len(t.rest); line++ {
		for _, delimiter := range delimiters {
			h := t.readHeader(delimiter, start)
			if h == nil {
				continue
			}
			if _, err := decode.FindShapeColumns(t.format, h.names, nil); err == nil {
				h.readSample(t.rest[h.end:], t.atEOF)
				return h, h.check(t.rest, t.line+int64(line))
			}
			if widest == nil || len(h.names) > len(widest.names) && (start == widest.start || len(widest.names) == 1) {
				widest = h
			}
		}
		start += split.Lines(t.rest[start:], 0, true)
	}
	if bytes.IndexByte(t.rest, 0) >= 0 {
		return nil, errors.New("this is neither UTF-8 text nor a format that shapeloom knows: give its --encoding, such as utf-16le, or --format gdal")
	}
	if bytes.HasPrefix(bytes.TrimSpace(t.rest), []byte("<")) {
		return nil, errors.New("this looks like XML or HTML: for KML, GPX or GML, give --format gdal")
	}
	if widest == nil {
		return nil, fmt.Errorf("found no header of up to %d KiB: name the columns with --columns", maxHeaderBytes>>10)
	}
	_, err := decode.FindShapeColumns(t.format, widest.names, nil)
	return nil, fmt.Errorf("%w; if that is not the header, see --columns, --skip, --delimiter and --format", err)
}

// readHeader returns nil if no whole row starts there.
func (t *text) readHeader(delimiter string, start int) *csvHeader {
	csv, err := split.NewCSV(delimiter)
	if err != nil {
		return nil
	}
	head := t.rest[start:min(start+maxHeaderBytes, len(t.rest))]
	n := csv.Rows(head, 0, t.atEOF && start+len(head) == len(t.rest))
	fields, _, err := csv.Row(head[:n])
	if n == 0 || err != nil {
		return nil
	}
	h := &csvHeader{csv: csv, delimiter: delimiter, given: decode.HeaderNames(fields), start: start, end: start + n}
	h.names = decode.DistinctNames(h.given)
	// One name with a space beside it is a slip. Most of them is a layout.
	spaced := 0
	for i, field := range fields {
		if len(field) > len(h.given[i]) {
			spaced++
		}
	}
	h.padded = 2*spaced >= len(fields)
	return h
}

// withoutHeader takes the delimiter that gives the first row as many fields as the
// user named. Commas, which decimals have too, are the last resort.
func (t *text) withoutHeader(delimiters []string) (*csvHeader, error) {
	i := slices.IndexFunc(delimiters, func(delimiter string) bool {
		h := t.readHeader(delimiter, 0)
		return delimiter != "," && h != nil && len(h.given) == len(t.format.Columns)
	})
	h := &csvHeader{delimiter: delimiters[max(i, 0)], given: t.format.Columns, names: decode.DistinctNames(t.format.Columns)}
	var err error
	if h.csv, err = split.NewCSV(h.delimiter); err != nil {
		return nil, err
	}
	h.readSample(t.rest, t.atEOF)
	return h, nil
}

func (h *csvHeader) readSample(text []byte, atEOF bool) {
	for len(h.sample) < sampleRows {
		n := h.csv.Rows(text, 0, atEOF)
		if n == 0 {
			return
		}
		if fields, _, err := h.csv.Row(text[:n]); err == nil && !h.csv.Blank(text[:n]) {
			h.sample = append(h.sample, decode.HeaderNames(fields))
		}
		text = text[n:]
	}
}

// check refuses a header that cannot be sent, or that has data above it.
func (h *csvHeader) check(text []byte, line int64) error {
	if !utf8.Valid(text[h.start:h.end]) {
		return fmt.Errorf("line %d: the header is not UTF-8: save the file as UTF-8, or give its --encoding, such as windows-1252", line)
	}
	for above := range bytes.Lines(text[:h.start]) {
		fields, _, _ := h.csv.Row(above)
		filled := slices.DeleteFunc(decode.HeaderNames(fields), func(field string) bool { return field == "" })
		if len(filled) >= max(len(h.names), 2) && above[0] != '#' {
			return fmt.Errorf("line %d looks like the header, but a full row lies above it: give --skip %d to leave out what is above", line, line-1)
		}
	}
	return nil
}

// holdsShapes reports whether any sampled cell of a column is a geometry.
func (h *csvHeader) holdsShapes(column int) bool {
	return slices.ContainsFunc(h.sample, func(row []string) bool {
		if column >= len(row) {
			return false
		}
		_, _, err := geometry.AppendText(nil, []byte(row[column]))
		return err == nil || strings.HasPrefix(row[column], "{")
	})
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
func (h *csvHeader) decimalMark(at decode.ShapeColumns) (string, error) {
	var coordinates, others evidence
	for _, row := range h.sample {
		for i, cell := range row {
			if at.Has(i) {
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
