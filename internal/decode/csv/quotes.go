package csv

import (
	"bytes"
	"errors"

	"github.com/shapeloom/shapeloom/internal/text/linescan"
)

// ErrJoined reports quotes that may be meant as text.
var ErrJoined = errors.New("two quotes join these lines into one row, yet each line looks like a row: " +
	"give --quotes none if quotes are text in this file, or --quotes strict if they enclose a field")

// Table is what the header says of a row.
type Table interface {
	// Fits reports whether there is a field for each column.
	Fits(fields [][]byte) bool
	// HasShape reports whether the fields, which may be too few, hold a geometry.
	HasShape(fields [][]byte) bool
}

// Reader reads the rows of a table, and tells stray quotes from those that enclose a
// field. A cell that is one quote, a ditto mark, would by RFC 4180 swallow all up to the next.
type Reader struct {
	*Scanner
	Table Table
	// apart is how many more bytes are lines that stray quotes would have joined.
	apart int
}

// Next is Row for the text that follows the last row read.
func (r *Reader) Next(text []byte) (fields [][]byte, n int, err error) {
	if r.apart > 0 {
		return r.nextApart(text)
	}
	fields, n, err = r.Row(text)
	if !r.sawQuote || r.strict {
		return fields, n, err
	}
	row := text[:n]
	if linescan.Lines(row, 0, true) < n {
		return r.severalLines(row)
	}
	if !r.sawDitto || err == nil && r.Table.Fits(fields) {
		return fields, n, err
	}
	fields = r.line(row)
	if err != nil || r.Table.Fits(fields) {
		return fields, n, nil
	}
	return r.Row(row)
}

func (r *Reader) nextApart(text []byte) (fields [][]byte, n int, err error) {
	n = linescan.Lines(text[:r.apart], 0, true)
	r.apart -= n
	return r.line(text[:n]), n, nil
}

// severalLines takes a row apart if its first and last lines are rows by themselves.
func (r *Reader) severalLines(row []byte) (fields [][]byte, n int, err error) {
	first := r.line(row[:linescan.Lines(row, 0, true)])
	ditto := r.sawDitto
	// A quoted field may well start with a line break, so there it takes a second ditto mark, and no escaped quote.
	endsLine := ditto && len(first) > 0 && string(first[len(first)-1]) == `"`
	last := row[bytes.LastIndexByte(row[:len(row)-1], '\n')+1:]
	switch {
	case !r.isRow(first, ditto) || !r.isRow(r.line(last), ditto):
		return r.Row(row)
	case !ditto, endsLine && (!r.sawDitto || bytes.Contains(row, []byte(`""`))):
		return nil, len(row), ErrJoined
	}
	r.apart = len(row)
	return r.nextApart(row)
}

// isRow judges the line just read. It asks less of one that a ditto mark joined.
func (r *Reader) isRow(fields [][]byte, ditto bool) bool {
	fits := r.Table.Fits(fields)
	if ditto {
		return fits && r.sawDitto && len(fields) > 1 || r.Table.HasShape(fields)
	}
	return fits && r.Table.HasShape(fields)
}
