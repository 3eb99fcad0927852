package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/text/linescan"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// maxTitleLines is how far down a header is looked for.
	maxTitleLines = 200
	// maxHeaderBytes limits a header, which every record repeats.
	maxHeaderBytes = 256 << 10
	sampleRows     = 1000
)

// Head is as much of a file's start as has been read.
type Head struct {
	Text  []byte
	AtEOF bool
	// Line is the number of Text's first line.
	Line int64
}

// Header is a file's header, and the first rows under it.
type Header struct {
	*Scanner
	delimiter string
	given     []string
	names     []string
	padded    bool
	start     int
	// End is the offset of the first row.
	End    int
	sample [][]string
}

// HasRows reports whether any row was there to be sampled.
func (h *Header) HasRows() bool { return len(h.sample) > 0 }

// Names returns the names in a header's fields.
func Names(fields [][]byte) []string {
	names := make([]string, len(fields))
	for i, cell := range fields {
		names[i] = string(bytes.TrimSpace(cell))
	}
	return names
}

// FindHeader takes the first row that names the shape's columns under some
// delimiter. What lies above it is a title.
func FindHeader(head Head, format schemas.Format) (*Header, error) {
	if err := Validate(format); err != nil {
		return nil, err
	}
	t := &search{Head: head, format: format, delimiters: []string{",", ";", "\t", "|"}}
	if format.Delimiter != "" || format.Name == "tsv" {
		t.delimiters = []string{cmp.Or(format.Delimiter, "\t")}
	}
	if format.Columns != nil {
		return t.withoutHeader(), nil
	}
	var widest *Header
	for start, line := 0, 0; line < maxTitleLines && start < len(t.Text); line++ {
		for _, delimiter := range t.delimiters {
			h := t.readHeader(delimiter, start)
			if h == nil {
				continue
			}
			if _, err := geofield.Find(format, h.names, nil); err == nil {
				t.sample(h)
				return h, h.check(t.Text, t.Line+int64(line))
			}
			if widest == nil || len(h.names) > len(widest.names) && (start == widest.start || len(widest.names) == 1) {
				widest = h
			}
		}
		start += linescan.Lines(t.Text[start:], 0, true)
	}
	return nil, t.explain(widest)
}

// search looks for a header under each delimiter that the file may have.
type search struct {
	Head
	format     schemas.Format
	delimiters []string
}

// explain says why no row is a header. The widest is the likeliest to be meant as one.
func (t *search) explain(widest *Header) error {
	switch {
	case bytes.IndexByte(t.Text, 0) >= 0:
		return errors.New("this is neither UTF-8 text nor a format that shapeloom knows: give its --encoding, such as utf-16le, or --format gdal")
	case bytes.HasPrefix(bytes.TrimSpace(t.Text), []byte("<")):
		return errors.New("this looks like XML or HTML: for KML, GPX or GML, give --format gdal")
	case widest == nil:
		return fmt.Errorf("found no header of up to %d KiB: name the columns with --columns", maxHeaderBytes>>10)
	}
	_, err := geofield.Find(t.format, widest.names, nil)
	if errors.Is(err, geofield.ErrNoShape) {
		t.sample(widest)
		for column, name := range widest.names {
			for cell := range widest.cells(column) {
				if hint := geofield.PairHint(name, []byte(cell)); hint != "" {
					return fmt.Errorf("no column has a usual name such as geometry, or lon and lat, but %s", hint)
				}
				break
			}
		}
	}
	return fmt.Errorf("%w; if that is not the header, see --columns, --skip, --delimiter and --format", err)
}

func (t *search) scanner(delimiter string) *Scanner {
	s, _ := NewScanner(delimiter, t.format.Quotes) // the format has been validated
	return s
}

// readHeader returns nil if no whole row starts there.
func (t *search) readHeader(delimiter string, start int) *Header {
	scanner := t.scanner(delimiter)
	head := t.Text[start:min(start+maxHeaderBytes, len(t.Text))]
	n := scanner.Rows(head, 0, t.AtEOF && start+len(head) == len(t.Text))
	fields, _, err := scanner.Row(head[:n])
	if n == 0 || err != nil {
		return nil
	}
	h := &Header{Scanner: scanner, delimiter: delimiter, given: Names(fields), start: start, End: start + n}
	h.names = field.DistinctNames(h.given)
	// One name with a space beside it is a slip. Most of them is a layout.
	spaced := 0
	for i, cell := range fields {
		if len(cell) > len(h.given[i]) {
			spaced++
		}
	}
	h.padded = 2*spaced >= len(fields)
	return h
}

// withoutHeader takes the delimiter that gives the first row as many fields as the
// user named. Commas, which decimals have too, are the last resort.
func (t *search) withoutHeader() *Header {
	i := slices.IndexFunc(t.delimiters, func(delimiter string) bool {
		h := t.readHeader(delimiter, 0)
		return delimiter != "," && h != nil && len(h.given) == len(t.format.Columns)
	})
	delimiter := t.delimiters[max(i, 0)]
	h := &Header{Scanner: t.scanner(delimiter), delimiter: delimiter, given: t.format.Columns, names: field.DistinctNames(t.format.Columns)}
	t.sample(h)
	return h
}

// sample reads the first rows. A header of one name shows no delimiter, and its cells
// may hold bare commas and semicolons, as WKT does; so it gets tabs, unless only the
// usual delimiter yields a geometry.
func (t *search) sample(h *Header) {
	if len(h.names) == 1 && len(t.delimiters) > 1 {
		tabbed := *h
		tabbed.Scanner, tabbed.delimiter = t.scanner("\t"), "\t"
		tabbed.readSample(t.Head)
		h.readSample(t.Head)
		if tabbed.holdsShapes(0) || !h.holdsShapes(0) {
			*h = tabbed
		}
		return
	}
	h.readSample(t.Head)
}

func (h *Header) readSample(head Head) {
	for text := head.Text[h.End:]; len(h.sample) < sampleRows; {
		n := h.Rows(text, 0, head.AtEOF)
		if n == 0 {
			return
		}
		if fields, _, err := h.Row(text[:n]); err == nil && !h.Blank(text[:n]) {
			h.sample = append(h.sample, Names(fields))
		}
		text = text[n:]
	}
}

// check refuses a header that cannot be sent, or that has data above it.
func (h *Header) check(text []byte, line int64) error {
	if !utf8.Valid(text[h.start:h.End]) {
		return fmt.Errorf("line %d: the header is not UTF-8: save the file as UTF-8, or give its --encoding, such as windows-1252", line)
	}
	for above := range bytes.Lines(text[:h.start]) {
		fields, _, _ := h.Row(above)
		filled := slices.DeleteFunc(Names(fields), func(name string) bool { return name == "" })
		if len(filled) >= max(len(h.names), 2) && above[0] != '#' {
			return fmt.Errorf("line %d looks like the header, but a full row lies above it: give --skip %d to leave out what is above", line, line-1)
		}
	}
	return nil
}
