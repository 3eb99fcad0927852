package partitioner

import "github.com/shapeloom/shapeloom/schemas"

// Mapper has Hadoop's lifecycle: for each attempt a new one gets Setup, then Map
// for each record that is not a tombstone, then Cleanup. Embed Identity or
// BestOverlap, and replace what you need.
//
// A range may be attempted more than once, and sampled before that; only one
// attempt's output and counters count. An error or a panic fails the attempt.
type Mapper interface {
	Setup(*Context) error
	// Map's record is valid only during the call.
	Map(*Context, *schemas.Record) error
	Cleanup(*Context) error
}

// Runner is a Mapper that replaces the loop of Lifecycle. It must call Next until it returns false.
type Runner interface {
	Mapper
	Run(*Context) error
}

// Lifecycle is the loop that runs a Mapper which is no Runner. Cleanup is called
// after a failed Map too, so that it can release what Setup took.
func Lifecycle(c *Context, m Mapper) (err error) {
	if err := m.Setup(c); err != nil {
		return err
	}
	defer func() {
		if late := m.Cleanup(c); err == nil {
			err = late
		}
	}()
	for err == nil && c.Next() {
		err = m.Map(c, c.Record())
	}
	return err
}

// Identity emits each record's key and value as they are.
type Identity struct{}

// Setup does nothing.
func (Identity) Setup(*Context) error { return nil }

// Map emits the record.
func (Identity) Map(c *Context, r *schemas.Record) error { return c.Emit(r.Key, r.Value) }

// Cleanup does nothing.
func (Identity) Cleanup(*Context) error { return nil }
