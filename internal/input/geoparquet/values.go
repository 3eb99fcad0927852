package geoparquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json/jsontext"
	"math"
	"strconv"
	"time"
	"uuid"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shapeloom/shapeloom/internal/decode/logical"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// converter gives a value that is not null the meaning of its column's type.
type converter func(*parquet.Value) (schemas.Value, error)

func plainly(convert func(*parquet.Value) schemas.Value) converter {
	return func(v *parquet.Value) (schemas.Value, error) { return convert(v), nil }
}

func newConverter(column *parquet.Column) converter {
	switch t := logicalType(column).(type) {
	case *format.StringType, *format.EnumType:
		return func(v *parquet.Value) (schemas.Value, error) { return schemas.TextValue(v.ByteArray()), nil }
	case *format.JsonType:
		return plainly(jsonValue)
	case *format.UUIDType:
		return plainly(uuidText)
	case *format.Float16Type:
		return plainly(float16)
	case *format.DecimalType:
		return decimal(int64(t.Scale))
	case *format.DateType:
		return count("date")
	case *format.TimeType:
		return plainly(clock(t.Unit.Value.Duration()))
	case *format.TimestampType:
		return timestamp(t)
	case *format.IntType:
		if !t.IsSigned {
			return plainly(unsigned)
		}
	}
	return physical
}

func physical(v *parquet.Value) (schemas.Value, error) {
	switch v.Kind() {
	case parquet.Boolean:
		return schemas.BoolValue(v.Boolean()), nil
	case parquet.Int32, parquet.Int64:
		return schemas.IntValue(integer(v)), nil
	case parquet.Float:
		return schemas.FloatValue(float64(v.Float())), nil
	case parquet.Double:
		return schemas.FloatValue(v.Double()), nil
	case parquet.Int96:
		return int96(v), nil
	default:
		return schemas.BytesValue(v.ByteArray()), nil
	}
}

func integer(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func unsigned(v *parquet.Value) schemas.Value {
	switch {
	case v.Kind() == parquet.Int32:
		return schemas.IntValue(int64(v.Uint32()))
	case v.Uint64() > math.MaxInt64:
		return schemas.JSONValue(strconv.AppendUint(nil, v.Uint64(), 10))
	default:
		return schemas.IntValue(v.Int64())
	}
}

func float16(v *parquet.Value) schemas.Value {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	f := math.Ldexp(fraction+0x400, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		f = math.NaN()
	}
	return schemas.FloatValue(math.Copysign(f, float64(int16(bits))))
}

func decimal(scale int64) converter {
	return func(v *parquet.Value) (schemas.Value, error) {
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			return logical.Decimal(binary.BigEndian.AppendUint64(nil, uint64(integer(v))), scale)
		}
		return logical.Decimal(v.ByteArray(), scale)
	}
}

func jsonValue(v *parquet.Value) schemas.Value {
	compact := jsontext.Value(bytes.Clone(v.ByteArray()))
	if !compact.IsValid() || compact.Compact() != nil {
		return schemas.TextValue(v.ByteArray())
	}
	return schemas.JSONValue(compact)
}

func uuidText(v *parquet.Value) schemas.Value {
	return schemas.StringValue(uuid.UUID(v.ByteArray()).String())
}

func count(name string) converter {
	convert := logical.Counter(name)
	return func(v *parquet.Value) (schemas.Value, error) { return convert(integer(v)), nil }
}

func clock(unit time.Duration) func(*parquet.Value) schemas.Value {
	return func(v *parquet.Value) schemas.Value {
		return schemas.TextValue(time.Unix(0, integer(v)*int64(unit)).UTC().AppendFormat(nil, "15:04:05.999999999"))
	}
}

func timestamp(t *format.TimestampType) converter {
	unit := t.Unit.Value.Duration()
	name := map[time.Duration]string{time.Millisecond: "timestamp-millis", time.Microsecond: "timestamp-micros", time.Nanosecond: "timestamp-nanos"}[unit]
	switch {
	case !t.IsAdjustedToUTC:
		return count("local-" + name)
	case unit != time.Nanosecond:
		return count(name)
	}
	// An instant finer than a microsecond is text. Spelling the others lets the
	// whole column be text if there is one.
	return plainly(func(v *parquet.Value) schemas.Value {
		value := schemas.TimeValue(time.Unix(0, v.Int64()).UTC())
		if value.Kind() == schemas.Time {
			return value.Spelled(value.AppendText(nil))
		}
		return value
	})
}

// int96 reads the timestamp of old writers. Some meant UTC and some local time, so it has no zone.
func int96(v *parquet.Value) schemas.Value {
	const julianDayOf1970 = 2440588
	words := v.Int96()
	t := time.Unix((int64(words[2])-julianDayOf1970)*24*60*60, int64(words[1])<<32|int64(words[0]))
	return schemas.TextValue(t.UTC().AppendFormat(nil, "2006-01-02T15:04:05.999999999"))
}

// printedTime reads 2024-02-29T12:30:01.500+02:00, or 2024/02/29 12:30:01.500+02 from an
// older GDAL. With a zone it is an instant, and without one text, as a Parquet timestamp is.
func printedTime(v *parquet.Value) schemas.Value {
	text := v.ByteArray()
	if len(text) >= len(time.DateTime) && text[4] == '/' {
		text = bytes.Clone(text)
		text[4], text[7], text[10] = '-', '-', 'T'
	}
	value := typing.InferString(text)
	if value.Kind() == schemas.Text && bytes.ContainsRune(text, '.') && !bytes.ContainsAny(text[bytes.IndexByte(text, '.'):], "+-Z") {
		return schemas.TextValue(bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte(".")))
	}
	return value
}
