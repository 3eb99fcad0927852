package typing

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/shapeloom/shapeloom/schemas"
)

// Fit returns v as a value of a column of type k, or false if it belongs in _extra.
// Text that has to be made is appended to scratch, which may be nil.
func Fit(v schemas.Value, k schemas.Kind, scratch *[]byte) (schemas.Value, bool) {
	if v.Kind() == schemas.Null || v.Kind() == k && k != schemas.Time && k != schemas.Date {
		return v, true
	}
	c, textual := classify(v)
	switch {
	case k == schemas.Text && !textual:
		return v, false
	case k == schemas.Text, k == schemas.JSON:
		return asText(v, k, scratch), true
	case !slices.Contains(holds[k], c):
		return v, false
	case k == schemas.Float:
		return schemas.FloatValue(v.Float()), true
	case k == schemas.Int:
		return schemas.IntValue(v.Int()), true
	}
	return v, true
}

func asText(v schemas.Value, k schemas.Kind, scratch *[]byte) schemas.Value {
	if spelling, _ := v.Spelling(); k == schemas.Text && len(spelling) > 0 {
		return schemas.TextValue(spelling)
	}
	if scratch == nil {
		scratch = new([]byte)
	}
	start := len(*scratch)
	if k == schemas.Text {
		*scratch = v.AppendText(*scratch)
		return schemas.TextValue((*scratch)[start:])
	}
	*scratch = v.AppendJSON(*scratch)
	return schemas.JSONValue((*scratch)[start:])
}

// Types are the column types that the user has declared, by field.
type Types map[string]schemas.Kind

// Convert appends attributes to dst, with each value of a declared field read as its
// type: 12 as text, or "12" as a number. One that cannot be is left as it is.
func (types Types) Convert(dst, attributes []schemas.Attribute) []schemas.Attribute {
	for _, a := range attributes {
		if k, declared := types[a.Name]; declared && a.Value.Kind() != k && a.Value.Kind() != schemas.Null {
			a.Value = convert(a.Value, k)
		}
		dst = append(dst, a)
	}
	return dst
}

func convert(v schemas.Value, k schemas.Kind) schemas.Value {
	if v.Kind() == schemas.Bytes || k == schemas.JSON {
		return v
	}
	text := asText(v, schemas.Text, nil)
	trimmed := bytes.TrimSpace(text.Data())
	switch k {
	case schemas.Text:
		return text
	case schemas.Bytes:
		return schemas.BytesValue(text.Data())
	case schemas.Bool:
		if b, err := strconv.ParseBool(string(trimmed)); err == nil {
			return schemas.BoolValue(b)
		}
	case schemas.Int:
		if n, err := strconv.ParseInt(string(trimmed), 10, 64); err == nil {
			return schemas.IntValue(n)
		}
	case schemas.Float:
		if f, err := strconv.ParseFloat(string(trimmed), 64); err == nil {
			return schemas.FloatValue(f)
		}
	}
	if fitted, ok := Fit(Infer(trimmed), k, nil); ok {
		return fitted
	}
	return v
}
