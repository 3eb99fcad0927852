package decode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode/csv"
	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// crsColumn names each row's CRS in the CSV that query writes.
const crsColumn = "_crs"

var errNotUTF8 = errors.New("the text is not UTF-8: save it as UTF-8, or give its --encoding, such as windows-1252")

// csvReader reads rows of delimited text, with no allocation for a good row.
type csvReader struct {
	format  schemas.Format
	scanner *csv.Scanner
	// given are the columns' names as written, and names the same made distinct.
	given, names []string
	at           geofield.Columns
	// crsAt and sridAt are the columns that name a row's CRS, or -1.
	crsAt, sridAt int
	crs           crsMember
	decimalComma  bool
	shape         tableShape
	number        []byte
	resized       [][]byte
}

func newCSV(delimiter string) newReader {
	return func(format schemas.Format, _ Options) (reader, error) {
		if err := csv.Validate(format); err != nil {
			return nil, err
		}
		scanner, err := csv.NewScanner(cmp.Or(format.Delimiter, delimiter), format.Quotes)
		r := &csvReader{format: format, scanner: scanner, decimalComma: format.Decimal == ","}
		if err == nil && len(format.Columns) > 0 {
			err = r.setColumns(format.Columns)
		}
		return r, err
	}
}

func (r *csvReader) setColumns(given []string) (err error) {
	r.given, r.names = given, field.DistinctNames(given)
	r.crsAt, r.sridAt = slices.Index(r.names, crsColumn), geofield.Index(r.names, "srid")
	r.at, err = geofield.Find(r.format, r.names, nil)
	return err
}

func (r *csvReader) readHeader(text []byte) (int, error) {
	fields, n, err := r.scanner.Row(text)
	if err == nil && !utf8.Valid(text[:n]) {
		err = errNotUTF8
	}
	if err == nil {
		err = r.setColumns(csv.Names(fields))
	}
	if err == nil && n == len(text) {
		err = errors.New("no rows follow it")
	}
	return n, err
}

func (r *csvReader) read(_ context.Context, record *schemas.Record, sink Sink) error {
	var place places
	text, at := record.Value, 0
	if len(r.format.Columns) == 0 {
		var err error
		at, err = r.readHeader(text)
		if err != nil {
			return rejectRecord(record, sink, fmt.Errorf("the first row, read as the header since there is no --columns: %w", err))
		}
	}
	allUTF8, work := utf8.Valid(text), 0
	rows := csv.Reader{Scanner: r.scanner, Table: r}
	for at < len(text) {
		fields, n, err := rows.Next(text[at:])
		row := text[at : at+n]
		at += n
		if rows.Blank(row) {
			continue
		}
		work += len(r.names)
		if work > maxTableWork {
			return place.reject(record, at-n, len(text), sink, errTableWork)
		}
		if err == nil && !allUTF8 && !utf8.Valid(row) {
			err = errNotUTF8
		}
		if err == nil && len(fields) != len(r.names) {
			fields, err = r.resize(fields, row[n-1] == '\n')
		}
		if err == nil {
			err = r.parse(fields)
		}
		if err := place.deliver(record, at-n, at, sink, &r.shape.Shape, err); err != nil {
			return err
		}
	}
	return nil
}

// Fits implements csv.Table. Delimiters that trail a row or the header carry nothing.
func (r *csvReader) Fits(fields [][]byte) bool {
	for i := len(r.names); i < len(fields); i++ {
		if len(bytes.TrimSpace(fields[i])) > 0 {
			return false
		}
	}
	for i := len(fields); i < len(r.given); i++ {
		if r.given[i] != "" || r.at.Has(i) {
			return false
		}
	}
	return true
}

// HasShape implements csv.Table.
func (r *csvReader) HasShape(fields [][]byte) bool {
	if len(fields) <= r.lastNeeded() {
		return false
	}
	fields, err := r.resize(fields, true)
	return err == nil && r.parseShape(fields) == nil && r.shape.Geometry != nil
}

// lastNeeded returns the last column without which a row has no position.
func (r *csvReader) lastNeeded() int { return max(r.at.Geometry, r.at.Pair, r.at.X, r.at.Y) }

// resize gives a row one field for each column. Some writers leave out the last fields
// if they are empty. But a row that stops in its position with no line end may have been
// cut off there, and lost digits.
func (r *csvReader) resize(fields [][]byte, ended bool) ([][]byte, error) {
	n := len(fields)
	short := n < len(r.names) && n > r.lastNeeded() && (ended || !r.at.Has(n-1))
	if !short && !r.Fits(fields) {
		return nil, fmt.Errorf("the row has %d fields and the header has %d", n, len(r.names))
	}
	if short && r.mayBeShifted(fields) {
		return nil, fmt.Errorf("the row has %d fields and the header has %d, and one may be missing before its position", n, len(r.names))
	}
	r.resized = append(r.resized[:0], fields[:min(n, len(r.names))]...)
	for len(r.resized) < len(r.names) {
		r.resized = append(r.resized, nil)
	}
	return r.resized, nil
}

// mayBeShifted reports whether a short row has a number that looks more like a coordinate than
// the last one does, where the first would be had a field before it been left out.
func (r *csvReader) mayBeShifted(fields [][]byte) bool {
	const usualDecimals = 3
	first, last := min(r.at.X, r.at.Y), max(r.at.X, r.at.Y)
	for i := max(first-(len(r.names)-len(fields)), 0); i < first; i++ {
		if n := r.decimals(fields[i]); n >= usualDecimals && n > r.decimals(fields[last]) {
			return true
		}
	}
	return false
}

func (r *csvReader) decimals(cell []byte) int {
	cell = bytes.TrimSpace(r.withDecimalPoint(cell))
	if _, ok := number.Parse(cell); !ok {
		return 0
	}
	_, fraction, _ := bytes.Cut(cell, []byte("."))
	return len(fraction)
}

func (r *csvReader) parse(fields [][]byte) error {
	attributes := r.shape.Attributes[:0]
	for i, cell := range fields {
		if r.at.Has(i) || i == r.crsAt || len(cell) == 0 && r.given[i] == "" {
			continue
		}
		attributes = typing.AppendAttribute(attributes, r.names[i], r.infer(cell))
	}
	r.shape.Attributes = attributes
	if err := r.parseShape(fields); err != nil {
		return err
	}
	return r.parseCRS(fields)
}

func (r *csvReader) parseCRS(fields [][]byte) (err error) {
	if r.sridAt >= 0 {
		if srid := r.infer(fields[r.sridAt]); srid.Kind() == schemas.Int {
			r.shape.CRS, err = agreedCRS(r.shape.CRS, r.shape.srids.crs(int(srid.Int())))
		}
	}
	if err != nil || r.crsAt < 0 {
		return err
	}
	declared, err := r.crs.parseWith(fields[r.crsAt], func(text []byte) (schemas.CRS, error) { return crs.Parse(string(text)) })
	if err != nil {
		return fmt.Errorf("column %s: %w", crsColumn, err)
	}
	r.shape.CRS, err = agreedCRS(r.shape.CRS, declared)
	return err
}

func (r *csvReader) parseShape(fields [][]byte) error {
	if i := r.at.Geometry; i >= 0 {
		return r.shape.setText(r.names[i], fields[i])
	}
	if i := r.at.Pair; i >= 0 {
		return r.shape.setPair(r.names[i], fields[i], r.at.LatFirst)
	}
	var point [3]geofield.Coordinate
	for axis, i := range [...]int{r.at.X, r.at.Y, r.at.Z} {
		switch {
		case i < 0 || point[axis].Parse(r.withDecimalPoint(fields[i]), geofield.Axis(axis)):
		case i == r.at.Z && r.at.UsualZ:
			r.shape.Attributes = typing.AppendAttribute(r.shape.Attributes, r.names[i], r.infer(fields[i]))
		default:
			return r.notCoordinate(r.names[i], fields[i])
		}
	}
	return r.shape.setPoint(&point)
}

func (r *csvReader) notCoordinate(column string, cell []byte) error {
	hint := ""
	switch {
	case bytes.ContainsAny(cell, "°'NSEW"):
		hint = `, or degrees, minutes and seconds such as 46°33'28"N, with N or S in a latitude and E or W in a longitude`
	case bytes.ContainsAny(cell, ".,"):
		hint = fmt.Sprintf(" with the decimal mark %q (see --decimal)", cmp.Or(r.format.Decimal, "."))
	}
	return fmt.Errorf("column %s: %.40q is not a number%s", column, cell, hint)
}

func (r *csvReader) infer(cell []byte) schemas.Value {
	if r.format.Padded {
		cell = bytes.TrimSpace(cell)
	}
	if !r.decimalComma {
		return typing.Infer(cell)
	}
	if v := typing.Infer(r.withDecimalPoint(cell)); v.Kind() == schemas.Float {
		return v.Spelled(cell)
	}
	// Beside decimal commas, 1.234 may well be a thousand and more.
	if v := typing.Infer(cell); v.Kind() != schemas.Float {
		return v
	}
	return schemas.TextValue(cell)
}

// withDecimalPoint swaps commas and points if the decimal mark is a comma. The
// result is valid until the next call.
func (r *csvReader) withDecimalPoint(cell []byte) []byte {
	if !r.decimalComma {
		return cell
	}
	r.number = append(r.number[:0], cell...)
	for i, c := range r.number {
		if c == ',' || c == '.' {
			r.number[i] = ',' + '.' - c
		}
	}
	return r.number
}
