package decode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/split"
	"github.com/shapeloom/shapeloom/schemas"
)

// crsColumn names each row's CRS in the CSV that query writes.
const crsColumn = "_crs"

var errNotUTF8 = errors.New("the text is not UTF-8: save it as UTF-8, or give its --encoding, such as windows-1252")

// csvReader reads rows of delimited text, with no allocation for a good row.
type csvReader struct {
	format schemas.Format
	csv    *split.CSV
	// given are the columns' names as written, and names the same made distinct.
	given, names []string
	at           ShapeColumns
	// crsAt and sridAt are the columns that name a row's CRS, or -1.
	crsAt, sridAt int
	crs           crsMember
	decimalComma  bool
	shape         tableShape
	number        []byte
}

func newCSV(delimiter string) newReader {
	return func(format schemas.Format, _ Options) (reader, error) {
		if format.Decimal != "" && format.Decimal != "." && format.Decimal != "," {
			return nil, fmt.Errorf(`the decimal mark %q is neither "." nor ","`, format.Decimal)
		}
		csv, err := split.NewCSV(cmp.Or(format.Delimiter, delimiter))
		r := &csvReader{format: format, csv: csv, decimalComma: format.Decimal == ","}
		if err == nil && len(format.Columns) > 0 {
			err = r.setColumns(format.Columns)
		}
		return r, err
	}
}

// HeaderNames returns the names in a header's fields.
func HeaderNames(fields [][]byte) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = string(bytes.TrimSpace(field))
	}
	return names
}

func (r *csvReader) setColumns(given []string) (err error) {
	r.given, r.names = given, DistinctNames(given)
	r.crsAt, r.sridAt = slices.Index(r.names, crsColumn), findColumn(r.names, "srid", nil)
	r.at, err = FindShapeColumns(r.format, r.names, nil)
	return err
}

func (r *csvReader) readHeader(text []byte) (int, error) {
	fields, n, err := r.csv.Row(text)
	if err == nil && !utf8.Valid(text[:n]) {
		err = errNotUTF8
	}
	if err == nil && len(fields) > MaxFields {
		err = errTooManyFields
	}
	if err == nil {
		err = r.setColumns(HeaderNames(fields))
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
		if at, err = r.readHeader(text); err != nil {
			return rejectRecord(record, sink, fmt.Errorf("the first row, read as the header since there is no --columns: %w", err))
		}
	}
	allUTF8 := utf8.Valid(text)
	for at < len(text) {
		fields, n, err := r.csv.Row(text[at:])
		row := text[at : at+n]
		if at += n; r.csv.Blank(row) {
			continue
		}
		if err == nil && !allUTF8 && !utf8.Valid(row) {
			err = errNotUTF8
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

func (r *csvReader) parse(fields [][]byte) error {
	// Delimiters that trail a row or the header carry nothing.
	for len(fields) > len(r.names) && len(bytes.TrimSpace(fields[len(fields)-1])) == 0 {
		fields = fields[:len(fields)-1]
	}
	if n := len(fields); n > len(r.names) || n < len(r.names) && !r.unnamedFrom(n) {
		return fmt.Errorf("the row has %d fields and the header has %d", n, len(r.names))
	}
	attributes := r.shape.Attributes[:0]
	for i, field := range fields {
		if r.at.Has(i) || i == r.crsAt || len(field) == 0 && r.given[i] == "" {
			continue
		}
		attributes = typing.AppendAttribute(attributes, r.names[i], r.infer(field))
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
		if err := r.shape.setText(fields[i]); err != nil {
			return fmt.Errorf("column %s: %w", r.names[i], err)
		}
		return nil
	}
	return r.parsePoint(fields)
}

func (r *csvReader) unnamedFrom(first int) bool {
	for i := first; i < len(r.given); i++ {
		if r.given[i] != "" || r.at.Has(i) {
			return false
		}
	}
	return true
}

func (r *csvReader) parsePoint(fields [][]byte) error {
	var point [3]coordinate
	for axis, i := range [...]int{r.at.X, r.at.Y, r.at.Z} {
		if i < 0 || point[axis].parse(r.withDecimalPoint(fields[i])) {
			continue
		}
		hint := ""
		if bytes.ContainsAny(fields[i], ".,") {
			hint = fmt.Sprintf(" with the decimal mark %q (see --decimal)", cmp.Or(r.format.Decimal, "."))
		}
		return fmt.Errorf("column %s: %.40q is not a number%s", r.names[i], fields[i], hint)
	}
	return r.shape.setPoint(&point)
}

func (r *csvReader) infer(field []byte) schemas.Value {
	if r.format.Padded {
		field = bytes.TrimSpace(field)
	}
	if !r.decimalComma {
		return typing.Infer(field)
	}
	if v := typing.InferNumber(r.withDecimalPoint(field)); v.Kind() == schemas.Float {
		return v.Spelled(field)
	}
	// Beside decimal commas, 1.234 may well be a thousand and more.
	if v := typing.Infer(field); v.Kind() != schemas.Float {
		return v
	}
	return schemas.TextValue(field)
}

// withDecimalPoint swaps commas and points if the decimal mark is a comma. The
// result is valid until the next call.
func (r *csvReader) withDecimalPoint(field []byte) []byte {
	if !r.decimalComma {
		return field
	}
	r.number = append(r.number[:0], field...)
	for i, c := range r.number {
		if c == ',' || c == '.' {
			r.number[i] = ',' + '.' - c
		}
	}
	return r.number
}
