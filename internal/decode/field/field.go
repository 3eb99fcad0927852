// Package field holds the named values of one message, whichever format it came in,
// and reads them from JSON. It knows nothing of geometries, schemas or records.
package field

import (
	"fmt"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

// Field is a named value of a message, in any format. An object is either JSON
// in Value or, if it came with a schema, typed Members.
type Field struct {
	Name    []byte
	Value   schemas.Value
	Members []Field
	// Spherical marks WKB whose edges follow the globe.
	Spherical bool
}

// Max limits the fields of one object.
const Max = 100_000

// ErrTooMany says that an object has more than Max fields.
var ErrTooMany = fmt.Errorf("the shape has more than %d fields", Max)

// IsNull reports whether f has neither a value nor members.
func (f *Field) IsNull() bool { return f.Value.Kind() == schemas.Null && f.Members == nil }

// IsJSON reports whether f is JSON that starts with that byte.
func (f *Field) IsJSON(first byte) bool {
	return f.Value.Kind() == schemas.JSON && f.Value.Data()[0] == first
}

// IsObject reports whether f is an object of either form.
func (f *Field) IsObject() bool { return f.Members != nil || f.IsJSON('{') }

// AppendJSON appends f's value as JSON.
func (f *Field) AppendJSON(dst []byte) []byte {
	if f.Members == nil {
		return f.Value.AppendJSON(dst)
	}
	dst = append(dst, '{')
	for i := range f.Members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = schemas.TextValue(f.Members[i].Name).AppendJSON(dst)
		dst = f.Members[i].AppendJSON(append(dst, ':'))
	}
	return append(dst, '}')
}

// AppendChildren appends an object's members or an array's elements. Of JSON it
// takes no more than Max+1, so that the caller can tell that there are too many.
func (f *Field) AppendChildren(dst []Field) []Field {
	switch {
	case f.IsJSON('{'):
		var s jsonscan.Scanner
		s.Reset(f.Value.Data(), 0)
		return AppendMembers(dst, &s)
	case f.IsJSON('['):
		end := len(dst) + Max + 1
		for element := range f.Elements {
			dst = append(dst, element)
			if len(dst) == end {
				break
			}
		}
		return dst
	default:
		return append(dst, f.Members...)
	}
}

// Elements yields those of a JSON array.
func (f *Field) Elements(yield func(Field) bool) {
	var s jsonscan.Scanner
	s.Reset(f.Value.Data(), 0)
	for more := s.Open('['); more; more = s.More(']') {
		if !yield(Field{Value: ScanValue(&s)}) {
			return
		}
	}
}

// Array gathers fields as one JSON value. The zero Array is empty.
type Array struct{ json []byte }

// Add appends an element.
func (a *Array) Add(element Field) { a.json = element.AppendJSON(append(a.json, ',')) }

// Value ends the array.
func (a *Array) Value() schemas.Value {
	if len(a.json) == 0 {
		return schemas.JSONValue([]byte("[]"))
	}
	a.json[0] = '[' // in place of the first comma
	return schemas.JSONValue(append(a.json, ']'))
}

// Find returns the first field with that name, or a null one.
func Find(fields []Field, name string) Field {
	for i := range fields {
		if string(fields[i].Name) == name {
			return fields[i]
		}
	}
	return Field{}
}

// AppendMembers reads a JSON object.
func AppendMembers(dst []Field, s *jsonscan.Scanner) []Field {
	start := len(dst)
	for more := s.Open('{'); more; more = s.More('}') {
		dst = append(dst, Field{}) // and filled in place, since copying what was just written stalls
		f := &dst[len(dst)-1]
		f.Name = s.Name()
		f.Value = ScanValue(s)
		if len(dst)-start > Max {
			s.Fail(ErrTooMany)
		}
	}
	return dst
}

// ScanValue reads and types any JSON value. Objects and arrays keep their spacing.
func ScanValue(s *jsonscan.Scanner) schemas.Value {
	first := s.Peek()
	if first == '"' {
		return typing.InferString(s.Text())
	}
	if v, n := typing.InferPrefix(s.Rest()); n > 0 {
		s.Seek(s.Offset() + n)
		return v
	}
	if f, ok := s.NonFinite(); ok {
		return schemas.FloatValue(f)
	}
	raw := s.Skip()
	switch {
	case first == 'n' || s.Err() != nil:
		return schemas.Value{}
	case first == 't' || first == 'f':
		return schemas.BoolValue(first == 't')
	default:
		return schemas.JSONValue(raw)
	}
}

// Blame names the field in an error, if there is one.
func Blame(f *Field, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("field %.60q: %w", string(f.Name), err)
}

// ParseJSON reads text that is one JSON value and nothing else.
func ParseJSON(text []byte) (Field, error) {
	var s jsonscan.Scanner
	s.Reset(text, 0)
	value := ScanValue(&s)
	s.End()
	return Field{Value: value}, s.Err()
}
