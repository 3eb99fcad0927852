// Package logical gives numbers and bytes the meaning that a logical type has for them:
// dates, times, decimals and UUIDs, as Avro, Parquet, Kafka Connect and Debezium
// name them. It knows nothing of how a value was encoded.
package logical

import (
	"bytes"
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// The names that a format's reader has to know.
const (
	ConnectDecimal       = "org.apache.kafka.connect.data.Decimal"
	VariableScaleDecimal = "io.debezium.data.VariableScaleDecimal"
	Geography            = "io.debezium.data.geometry.Geography"
)

// counted is a logical type that counts units of time in an integer.
type counted struct {
	unit time.Duration
	// layout writes a time that has no zone as text. It is empty for a day or an instant.
	layout string
}

const (
	day         = 24 * time.Hour
	localLayout = "2006-01-02T15:04:05.999999999"
	clockLayout = "15:04:05.999999999"
)

// countedTypes are named as in Avro, Kafka Connect and Debezium. Debezium counts
// a timestamp without a zone as if it were in UTC, which does not make it so.
var countedTypes = map[string]counted{
	"date":                   {day, ""},
	"timestamp-millis":       {time.Millisecond, ""},
	"timestamp-micros":       {time.Microsecond, ""},
	"timestamp-nanos":        {time.Nanosecond, ""},
	"local-timestamp-millis": {time.Millisecond, localLayout},
	"local-timestamp-micros": {time.Microsecond, localLayout},
	"local-timestamp-nanos":  {time.Nanosecond, localLayout},
	"time-millis":            {time.Millisecond, clockLayout},
	"time-micros":            {time.Microsecond, clockLayout},

	"org.apache.kafka.connect.data.Date":      {day, ""},
	"org.apache.kafka.connect.data.Time":      {time.Millisecond, clockLayout},
	"org.apache.kafka.connect.data.Timestamp": {time.Millisecond, localLayout},

	"io.debezium.time.Date":           {day, ""},
	"io.debezium.time.Time":           {time.Millisecond, clockLayout},
	"io.debezium.time.MicroTime":      {time.Microsecond, clockLayout},
	"io.debezium.time.NanoTime":       {time.Nanosecond, clockLayout},
	"io.debezium.time.Timestamp":      {time.Millisecond, localLayout},
	"io.debezium.time.MicroTimestamp": {time.Microsecond, localLayout},
	"io.debezium.time.NanoTimestamp":  {time.Nanosecond, localLayout},
}

// The seconds from 1970 to the years 1 and 10000, between which other readers take a time.
const firstSecond, endSecond = -62135596800, 253402300800

// value converts a count. One out of range, such as PostgreSQL's infinity, stays a number.
func (c counted) value(n int64) schemas.Value {
	if c.unit == day {
		if n < firstSecond/86400 || n >= endSecond/86400 {
			return schemas.IntValue(n)
		}
		return schemas.DateValue(int32(n))
	}
	perSecond := int64(time.Second / c.unit)
	t, ok := timeOf(n/perSecond, n%perSecond*int64(c.unit))
	if !ok || c.layout == clockLayout && (n < 0 || n >= int64(day/c.unit)) {
		return schemas.IntValue(n)
	}
	if c.layout == "" {
		return schemas.TimeValue(t)
	}
	return schemas.TextValue(t.AppendFormat(nil, c.layout))
}

// Counter returns the conversion of a count of time units, by the name that Avro
// gives its type, such as local-timestamp-micros.
func Counter(name string) func(int64) schemas.Value { return countedTypes[name].value }

// Instant returns a time since 1970, and whether it is in the years that other readers take.
func Instant(seconds, nanos int64) (schemas.Value, bool) {
	t, ok := timeOf(seconds, nanos)
	return schemas.TimeValue(t), ok
}

func timeOf(seconds, nanos int64) (time.Time, bool) {
	t := time.Unix(seconds, nanos).UTC()
	return t, firstSecond <= t.Unix() && t.Unix() < endSecond
}

type meaning uint8

const (
	none meaning = iota
	timeCount
	decimalBytes
	decimalStruct
	uuidBytes
	jsonText
	geography
)

var meanings = map[string]meaning{
	"decimal": decimalBytes, ConnectDecimal: decimalBytes,
	VariableScaleDecimal: decimalStruct, "confluent.type.Decimal": decimalStruct,
	"uuid": uuidBytes, "io.debezium.data.Json": jsonText, Geography: geography,
}

// Type is a logical type. The zero Type changes nothing.
type Type struct {
	meaning meaning
	counted counted
	scale   int64
}

// Named returns the type of that name, or the zero Type. Only a decimal has a scale.
func Named(name string, scale int64) Type {
	if c, ok := countedTypes[name]; ok {
		return Type{meaning: timeCount, counted: c}
	}
	return Type{meaning: meanings[name], scale: scale}
}

// Known reports whether the type can change a value.
func (t *Type) Known() bool { return t.meaning != none }

// Apply gives f the type's meaning, unless the type is not for f's kind.
func (t *Type) Apply(f *field.Field) (err error) {
	switch kind := f.Value.Kind(); {
	case t.meaning == timeCount && kind == schemas.Int:
		f.Value = t.counted.value(f.Value.Int())
	case t.meaning == decimalBytes && kind == schemas.Bytes:
		f.Value, err = Decimal(f.Value.Data(), t.scale)
	case t.meaning == uuidBytes && kind == schemas.Bytes && len(f.Value.Data()) == 16:
		f.Value = schemas.StringValue(uuid.UUID(f.Value.Data()).String())
	case t.meaning == jsonText && kind == schemas.Text:
		if parsed, invalid := field.ParseJSON(f.Value.Data()); invalid == nil && parsed.Value.Kind() != schemas.Null {
			f.Value = schemas.JSONValue(bytes.TrimSpace(f.Value.Data()))
		}
	case t.meaning == geography:
		for i := range f.Members {
			f.Members[i].Spherical = string(f.Members[i].Name) == "wkb"
		}
	case t.meaning == decimalStruct:
		unscaled, scale := field.Find(f.Members, "value"), field.Find(f.Members, "scale")
		if unscaled.Value.Kind() == schemas.Bytes && scale.Name != nil {
			f.Value, err = Decimal(unscaled.Value.Data(), scale.Value.Int())
			f.Members = nil
		}
	}
	return err
}

// Decimal reads a big-endian two's complement integer, to be divided by ten
// to the power of scale. A number that a float would change keeps its digits, as JSON.
func Decimal(unscaled []byte, scale int64) (schemas.Value, error) {
	const maxBytes, maxPlainScale, floatDigits = 1 << 16, 40, 15 // PostgreSQL's widest numeric takes 61 KB
	if len(unscaled) > maxBytes {
		return schemas.Value{}, errors.New("a decimal is longer than 64 KiB")
	}
	n, sign := new(big.Int).SetBytes(unscaled), ""
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n, sign = n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n), "-"
	}
	digits := n.String()
	text := digits
	switch {
	case scale < 0 || scale > maxPlainScale:
		text += "e" + strconv.FormatInt(-scale, 10)
	case scale > 0:
		text = strings.Repeat("0", max(0, int(scale)+1-len(digits))) + digits
		text = text[:len(text)-int(scale)] + "." + text[len(text)-int(scale):]
	}
	value := typing.InferNumber([]byte(sign + text))
	digits = strings.TrimRight(digits, "0")
	if value.Kind() == schemas.Float && len(digits) > floatDigits {
		shortest, _, _ := strings.Cut(strconv.FormatFloat(value.Float(), 'e', -1, 64), "e")
		if strings.Replace(shortest, ".", "", 1) != sign+digits {
			return schemas.JSONValue([]byte(sign + text)), nil
		}
	}
	return value, nil
}
