package reducer

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
)

// Func reduces all the values of one key, which come in no set order, to one
// value. It may be called again for the same key after a fault.
type Func func(key []byte, values iter.Seq[[]byte]) ([]byte, error)

// Sum adds up values that are decimal integers.
func Sum(_ []byte, values iter.Seq[[]byte]) ([]byte, error) {
	var sum int64
	for value := range values {
		n, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return nil, err
		}
		sum += n
	}
	return strconv.AppendInt(nil, sum, 10), nil
}

// Group sorts the values and joins them with tabs.
func Group(_ []byte, values iter.Seq[[]byte]) ([]byte, error) {
	return bytes.Join(slices.SortedFunc(values, bytes.Compare), []byte{'\t'}), nil
}
