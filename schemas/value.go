package schemas

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unsafe"
)

// Kind is the type of a value or of a column.
type Kind uint8

// The kinds, in the order in which a new column tries them.
const (
	Null  Kind = iota
	Bool       // true or false
	Int        // 64-bit integer
	Float      // 64-bit floating point
	Time       // an instant, in microseconds
	Date       // a calendar day
	Text       // UTF-8
	Bytes      // opaque bytes
	JSON       // any JSON value: objects, arrays, and numbers that no other kind holds exactly
)

var kindNames = []string{"null", "bool", "int", "float", "time", "date", "text", "bytes", "json"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames, string(name))
	if i < 0 {
		return fmt.Errorf("unknown column type %q", name)
	}
	*k = Kind(i)
	return nil
}

// Value is one attribute value. The zero Value is null.
//
// A value that was inferred from text remembers its spelling, so that "1.50"
// is still "1.50" if its column turns out to be text. A Value refers to the
// bytes it was made from and does not copy them.
type Value struct {
	// At four words and four fields, the compiler keeps a Value in registers. With
	// data as a slice it would not, and every copy would stall.
	kind    Kind
	spelled bool
	bits    uint64
	data    string
}

func alias(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

const secondsPerDay = 24 * 60 * 60

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{kind: Bool, bits: 1}
	}
	return Value{kind: Bool}
}

// IntValue returns i as a Value.
func IntValue(i int64) Value { return Value{kind: Int, bits: uint64(i)} }

// FloatValue returns f as a Value.
func FloatValue(f float64) Value { return Value{kind: Float, bits: math.Float64bits(f)} }

// TimeValue returns t as a Value. An instant finer than a microsecond becomes
// RFC 3339 text, since Delta's timestamps would round it.
func TimeValue(t time.Time) Value {
	if t.Nanosecond()%1000 != 0 {
		return StringValue(t.Format(time.RFC3339Nano))
	}
	return UnixMicroValue(t.UnixMicro())
}

// UnixMicroValue returns the Time that lies micros after the start of 1970.
func UnixMicroValue(micros int64) Value { return Value{kind: Time, bits: uint64(micros)} }

// DateValue returns the day that lies days after 1970-01-01.
func DateValue(days int32) Value { return Value{kind: Date, bits: uint64(int64(days))} }

// TextValue returns text, which must be UTF-8, as a Value.
func TextValue(text []byte) Value { return Value{kind: Text, data: alias(text)} }

// StringValue is TextValue for a string.
func StringValue(s string) Value { return TextValue([]byte(s)) }

// BytesValue returns b as a Value.
func BytesValue(b []byte) Value { return Value{kind: Bytes, data: alias(b)} }

// JSONValue returns raw, which must be valid JSON on one line, as a Value.
func JSONValue(raw []byte) Value { return Value{kind: JSON, data: alias(raw)} }

// Spelled marks v as inferred from text, which a text column stores instead. For
// a number, no text means that it was spelled as AppendText writes it.
func (v Value) Spelled(text []byte) Value {
	v.spelled, v.data = true, alias(text)
	return v
}

// Spelling returns what Spelled was given, and whether it was called.
func (v Value) Spelling() (text []byte, spelled bool) {
	if !v.spelled {
		return nil, false
	}
	return v.bytes(), true
}

// Kind returns v's kind.
func (v Value) Kind() Kind { return v.kind }

// Bool returns the value of a Bool, and false for any other kind.
func (v Value) Bool() bool { return v.kind == Bool && v.bits != 0 }

// Int returns the value of an Int, a Time's microseconds or a Date's days since 1970,
// or the whole part of a Float that an int64 holds. For anything else it returns 0.
func (v Value) Int() int64 {
	switch v.kind {
	case Int, Time, Date:
		return int64(v.bits)
	case Float:
		if f := math.Float64frombits(v.bits); -1<<63 <= f && f < 1<<63 {
			return int64(f)
		}
	}
	return 0
}

// Float returns the value of a Float or an Int, and 0 for any other kind.
func (v Value) Float() float64 {
	switch v.kind {
	case Float:
		return math.Float64frombits(v.bits)
	case Int:
		return float64(int64(v.bits))
	}
	return 0
}

// Time returns the value of a Time, or a Date's first instant, in UTC. For any
// other kind it returns the zero time.
func (v Value) Time() time.Time {
	switch v.kind {
	case Time:
		return time.UnixMicro(int64(v.bits)).UTC()
	case Date:
		return time.Unix(int64(v.bits)*secondsPerDay, 0).UTC()
	}
	return time.Time{}
}

// Data returns the bytes of a Text, Bytes or JSON value, and nil for any other kind.
func (v Value) Data() []byte {
	if v.kind < Text {
		return nil
	}
	return v.bytes()
}

func (v Value) bytes() []byte { return unsafe.Slice(unsafe.StringData(v.data), len(v.data)) }

// String returns v as AppendText writes it.
func (v Value) String() string { return string(v.AppendText(nil)) }

// AppendText appends v as plain text: nothing for null, RFC 3339 for times,
// base64 for bytes.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Float:
		if !v.finite() {
			return strconv.AppendFloat(dst, v.Float(), 'g', -1, 64)
		}
		return jsontext.AppendFloat(dst, v.Float(), 64)
	case Time:
		return v.Time().AppendFormat(dst, time.RFC3339Nano)
	case Date:
		return v.Time().AppendFormat(dst, time.DateOnly)
	case Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Data())
	default:
		return append(dst, v.data...)
	}
}

// AppendJSON appends v as JSON. What JSON has no type for becomes a string.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == Null:
		return append(dst, "null"...)
	case v.kind == Text, v.spelled && (v.kind == Time || v.kind == Date):
		dst, _ = jsontext.AppendQuote(dst, v.data) // fails only on text that is not UTF-8
		return dst
	case v.kind == Bool, v.kind == Int, v.kind == JSON, v.kind == Float && v.finite():
		return v.AppendText(dst)
	default:
		return append(v.AppendText(append(dst, '"')), '"')
	}
}

func (v Value) finite() bool { return !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0) }
