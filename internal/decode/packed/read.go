package packed

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/schemas"
)

// ErrMalformed reports bytes that are not in this format.
var ErrMalformed = errors.New("the record is cut short, or is not in the format that its header names")

// CutFrame takes the first frame off b. It returns false if b holds no whole frame.
func CutFrame(b []byte) (frame, rest []byte, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, b, false
	}
	end := n + int(length)
	return b[n:end:end], b[end:], true
}

// ReadNames reads the contents of a record's first frame.
func ReadNames(frame []byte) (names []string, err error) {
	seen := map[string]bool{}
	for len(frame) > 0 {
		name, rest, ok := CutFrame(frame)
		if !ok || !utf8.Valid(name) || seen[string(name)] {
			return nil, errors.New("the field names are cut short, repeated or not UTF-8")
		}
		if len(names) == field.Max {
			return nil, field.ErrTooMany
		}
		seen[string(name)], names, frame = true, append(names, string(name)), rest
	}
	return names, nil
}

// ReadRow sets values, one for each name, and returns the row's geometry unchecked.
// Both refer to row. Anybody may write to a source topic, so it trusts nothing.
func ReadRow(row []byte, names []string, values []schemas.Value) (wkb []byte, err error) {
	wkb, row, ok := CutFrame(row)
	if !ok || len(row) < len(reserved) || string(row[:len(reserved)]) != reserved {
		return nil, ErrMalformed
	}
	clear(values)
	for row = row[len(reserved):]; len(row) > 0; {
		i, n := binary.Uvarint(row)
		if n <= 0 || n == len(row) || i >= uint64(len(values)) {
			return nil, ErrMalformed
		}
		if values[i].Kind() != schemas.Null {
			return nil, fmt.Errorf("two attributes are named %q", names[i])
		}
		row, err = readValue(&values[i], row[n], row[n+1:])
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", names[i], err)
		}
	}
	return wkb, nil
}

func readValue(v *schemas.Value, tag byte, b []byte) (rest []byte, err error) {
	kind := tag &^ tagSpelled
	var number int64
	var n int
	switch kind {
	case tagText, tagBytes, tagJSON:
		return readData(v, tag, b)
	case tagBool, tagInt, tagDate:
		number, n = binary.Varint(b)
	case tagFloat, tagTime:
		if len(b) >= 8 {
			number, n = int64(binary.LittleEndian.Uint64(b)), 8
		}
	}
	if n <= 0 {
		return nil, ErrMalformed
	}
	switch kind {
	case tagBool:
		*v = schemas.BoolValue(number != 0)
	case tagInt:
		*v = schemas.IntValue(number)
	case tagFloat:
		*v = schemas.FloatValue(math.Float64frombits(uint64(number)))
	case tagTime:
		*v = schemas.UnixMicroValue(number)
	case tagDate:
		*v = schemas.DateValue(int32(number))
	}
	if tag&tagSpelled == 0 {
		return b[n:], nil
	}
	return readData(v, tag, b[n:])
}

// readData reads a frame, which is the value itself or the spelling of the one in v.
func readData(v *schemas.Value, tag byte, b []byte) (rest []byte, err error) {
	kind := tag &^ tagSpelled
	data, rest, ok := CutFrame(b)
	switch {
	case !ok:
		return nil, ErrMalformed
	case kind == tagBytes:
		*v = schemas.BytesValue(data)
	case !utf8.Valid(data):
		return nil, errors.New("the text is not UTF-8: for a Shapefile, give its --encoding, such as windows-1252")
	case kind == tagText:
		*v = schemas.TextValue(data)
	case kind == tagJSON && (!jsontext.Value(data).IsValid() || bytes.ContainsAny(data, "\r\n")):
		return nil, errors.New("the value is not JSON on one line")
	case kind == tagJSON:
		*v = schemas.JSONValue(data)
	}
	if tag&tagSpelled != 0 {
		*v = v.Spelled(data)
	}
	return rest, nil
}
