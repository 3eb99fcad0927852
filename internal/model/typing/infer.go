package typing

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// Infer types a field of untyped text, such as a CSV cell. Empty text is null.
// Text becomes a number only if it is written as JSON would write one, so
// 00501 and +4930123 stay text, as does a code such as 4900E2.
func Infer(text []byte) schemas.Value {
	if len(text) == 0 {
		return schemas.Value{}
	}
	if text[0] <= '9' {
		switch v := InferNumber(text); {
		case v.Kind() == schemas.Int, v.Kind() == schemas.Float && printsAsWritten(text):
			return v.Spelled(nil)
		case v.Kind() == schemas.Float && !isCode(text):
			return v.Spelled(text)
		}
	}
	switch string(text) {
	case "true", "True", "TRUE":
		return schemas.BoolValue(true).Spelled(text)
	case "false", "False", "FALSE":
		return schemas.BoolValue(false).Spelled(text)
	}
	return InferString(text)
}

// isCode reports whether a JSON number is more likely an identifier, such as 490001234E2
// or a piece of a hash. Programs print an exponent with a point before it or a sign in
// it, and people write 1e6.
func isCode(text []byte) bool {
	for i, c := range text {
		if c-'0' > 9 {
			return c|0x20 == 'e' && text[i+1]-'0' <= 9 && (i > 1 || c == 'E')
		}
	}
	return false
}

// printsAsWritten reports whether a JSON number with a fraction or an exponent is
// surely the shortest spelling of its float. Eight characters are too few for
// one so small that it would print with an exponent.
func printsAsWritten(text []byte) bool {
	if len(text) > 8 || text[len(text)-1] == '0' {
		return false
	}
	for _, c := range text {
		if c > '9' {
			return false
		}
	}
	return true
}

// InferNumber types a JSON number: Int or Float if that holds it, and else JSON,
// which keeps every digit. Text that is no number gives null.
func InferNumber(text []byte) schemas.Value {
	v, n := InferPrefix(text)
	if n < len(text) {
		return schemas.Value{}
	}
	return v
}

const (
	float64Digits  = 17
	smallestNormal = 0x1p-1022 // below it a float64 has fewer digits
)

// InferPrefix is InferNumber for the number that text starts with, whose length it returns.
func InferPrefix(text []byte) (v schemas.Value, n int) {
	const exactDigits = 15
	f, n, whole := number.JSONPrefix(text)
	switch {
	case n == 0: // or too large for a float64
		n = number.JSONLength(text)
		if n > 0 {
			v = schemas.JSONValue(text[:n])
		}
	case whole && n <= exactDigits && math.Float64bits(f) != 1<<63: // -0 is no integer
		v = schemas.IntValue(int64(f))
	case whole && f != 0:
		v = longInteger(text[:n])
	case n <= float64Digits+1 && math.Abs(f) >= smallestNormal:
		v = schemas.FloatValue(f)
	default:
		v = longFloat(text[:n], f)
	}
	return v, n
}

func longInteger(text []byte) schemas.Value {
	i, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return schemas.JSONValue(text)
	}
	return schemas.IntValue(i)
}

// longFloat returns f if that keeps all the digits of text.
func longFloat(text []byte, f float64) schemas.Value {
	var scratch, printed [64]byte
	digits := appendSignificant(scratch[:0], text)
	if len(digits) == 0 || math.Abs(f) >= smallestNormal && len(digits) <= float64Digits {
		return schemas.FloatValue(f)
	}
	// More digits than a float64 needs are fine if they only print it at length.
	if bytes.Equal(digits, appendSignificant(printed[:0], strconv.AppendFloat(printed[:0], f, 'e', len(digits)-1, 64))) {
		return schemas.FloatValue(f)
	}
	return schemas.JSONValue(text)
}

// appendSignificant appends a number's digits without the zeros around them.
func appendSignificant(dst, text []byte) []byte {
	for _, c := range text {
		if c|0x20 == 'e' {
			break
		}
		if c-'0' <= 9 {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}

// InferString types a JSON string: Time if it is an instant with a zone, Date
// if it is an ISO day, and else Text. A time without a zone stays text.
func InferString(text []byte) schemas.Value {
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return schemas.TextValue(text)
	}
	if len(text) == len(time.DateOnly) {
		if t, err := time.Parse(time.DateOnly, string(text)); err == nil {
			return schemas.DateValue(int32(t.Unix() / (24 * 60 * 60))).Spelled(text)
		}
		return schemas.TextValue(text)
	}
	if layout := timeLayout(text); layout != "" {
		if t, err := time.Parse(layout, string(text)); err == nil && t.Nanosecond()%1000 == 0 {
			return schemas.TimeValue(t).Spelled(text)
		}
	}
	return schemas.TextValue(text)
}

// timeLayout picks the one layout that could read text, or none if it has no zone.
func timeLayout(text []byte) string {
	if len(text) <= len(time.DateTime) {
		return ""
	}
	var layouts [3]string
	switch text[len(time.DateOnly)] {
	case 'T':
		layouts = [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}
	case ' ':
		layouts = [...]string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07"}
	}
	zone := len(time.DateTime)
	for ; zone < len(text) && (text[zone] == '.' || text[zone]-'0' <= 9); zone++ {
		if zone >= len(time.DateTime+".999999") && text[zone] != '0' {
			return "" // a timestamp holds microseconds, so anything finer stays text
		}
	}
	switch len(text) - zone {
	case len("Z"), len("+07:00"):
		return layouts[0]
	case len("+0700"):
		return layouts[1]
	case len("+07"):
		return layouts[2]
	}
	return ""
}

// AppendAttribute is append, without the stall of copying a struct that was just written.
func AppendAttribute(dst []schemas.Attribute, name string, v schemas.Value) []schemas.Attribute {
	dst = append(dst, schemas.Attribute{})
	a := &dst[len(dst)-1]
	a.Name, a.Value = name, v
	return dst
}
