package partitioner

import (
	"bytes"

	"github.com/shapeloom/shapeloom/schemas"
)

// TokenCounter emits each token of a record's value with the count 1, for reducer.Sum.
type TokenCounter struct{ Identity }

// Map splits the value at space, tab, newline, carriage return and form feed.
func (TokenCounter) Map(c *Context, r *schemas.Record) error {
	one := []byte("1")
	for token := range bytes.FieldsFuncSeq(r.Value, func(r rune) bool {
		return r == ' ' || r == '\t' || r == '\n' || r == '\r' || r == '\f'
	}) {
		if err := c.Emit(token, one); err != nil {
			return err
		}
	}
	return nil
}

// Inverse swaps each record's key and value.
type Inverse struct{ Identity }

// Map emits the record's value as the key.
func (Inverse) Map(c *Context, r *schemas.Record) error { return c.Emit(r.Value, r.Key) }
