package partitioner

import (
	"fmt"

	"github.com/shapeloom/shapeloom/schemas"
)

// Each row holds its record's key. All of one record's copies may take keyAllowance
// bytes, or keyRatio times its value if that is more.
const keyAllowance, keyRatio = 16 << 20, 16

// checkKey refuses a record whose key would be stored far more often than it was sent.
func (c *Context) checkKey(r *schemas.Record) error {
	key, limit := int64(len(r.Key)), max(keyAllowance, keyRatio*int64(len(r.Value)))
	if key*int64(len(r.Value)) <= limit { // even if every byte were a shape
		return nil
	}
	var shapes shapeCounter
	_ = c.decoder.Decode(c, r, &shapes) // any error comes again when the record is read
	if shapes < 2 || key*int64(shapes) <= limit {
		return nil
	}
	return fmt.Errorf("its key of %d bytes would be stored with each of its %d shapes: send a shorter key, or fewer shapes in a record", key, shapes)
}

// shapeCounter counts a record's shapes and rejects.
type shapeCounter int64

func (n *shapeCounter) Shape(*schemas.Shape) error {
	*n++
	return nil
}

func (n *shapeCounter) Reject(schemas.Reject) error {
	*n++
	return nil
}
