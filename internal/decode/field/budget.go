package field

import "errors"

// ErrExpands says that a message has spent its Budget.
var ErrExpands = errors.New("the message's values take more than 64 MiB and 100 times its own size")

// Budget is the memory that the fields of one binary message may still take. A schema
// can make any number of values from no bytes at all, so the message's size is no bound.
type Budget struct{ left int64 }

// NewBudget returns the budget of a message of that size.
func NewBudget(size int) Budget { return Budget{64<<20 + 100*int64(size)} }

// Spend counts one field, without its members.
func (b *Budget) Spend(f *Field) error {
	const perField = 32
	b.left -= int64(perField + len(f.Name) + len(f.Value.Data()))
	if b.left < 0 {
		return ErrExpands
	}
	return nil
}
