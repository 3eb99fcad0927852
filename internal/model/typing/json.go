package typing

import (
	"bytes"
	"encoding/json/jsontext"

	"github.com/shapeloom/shapeloom/schemas"
)

// Scalar gives a JSON string, boolean or null its own kind, and a number too if Int or
// Float holds it. Any other value is returned as it is. The result may share v's bytes.
func Scalar(v schemas.Value) schemas.Value {
	raw := v.Data()
	if v.Kind() != schemas.JSON || len(raw) == 0 {
		return v
	}
	switch raw[0] {
	case 'n':
		return schemas.Value{}
	case 't', 'f':
		return schemas.BoolValue(raw[0] == 't')
	case '"':
		if bytes.IndexByte(raw, '\\') < 0 {
			return schemas.TextValue(raw[1 : len(raw)-1 : len(raw)-1])
		}
		if text, err := jsontext.AppendUnquote(nil, raw); err == nil { // half of a surrogate pair is not text
			return schemas.TextValue(text)
		}
	default:
		if number := InferNumber(raw); number.Kind() != schemas.Null {
			return number
		}
	}
	return v
}
