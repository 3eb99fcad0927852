package decode

import "github.com/shapeloom/shapeloom/schemas"

// These let a typed file give the values that a message of the same types would.

// CountOf returns the conversion of a count of time units, by the name that Avro
// gives its type, such as local-timestamp-micros.
func CountOf(name string) func(int64) schemas.Value { return countedTypes[name].value }

// Decimal reads a big-endian two's complement integer with that many decimal places.
func Decimal(unscaled []byte, scale int64) (schemas.Value, error) {
	return decimalValue(unscaled, scale)
}
