// Package job says what the engine does with rows. Plans, attempts, the shuffle and
// the commit are the same for every job; only the two ends of the shuffle differ.
// Its subpackages are the jobs, and none of them knows of Kafka or the version log.
package job

import (
	"context"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Job is chosen once for a pipeline, and is the same in all its roles.
type Job interface {
	// Collector starts the map side of one attempt.
	Collector(Attempt) Collector
	// Sealer starts the reduce side of one shuffle partition.
	Sealer(context.Context, Reduction) Sealer
}

// Attempt is what a Collector works with.
type Attempt struct {
	*protocol.Order
	Shuffle Shuffle
	// Origin and Place say where the Mapper is in its input.
	Origin *schemas.Origin
	Place  func() string
	// FromFile reports whether the record there is rows that produce took from a file.
	FromFile func() bool
}

// Shuffle carries values to the reducer of their key. It keeps none of its arguments.
type Shuffle interface {
	// Row sends a wire row, whose geometry has that box. It comes in two parts, to spare the geometry a copy.
	Row(cell manifest.CellID, box schemas.Box, geometry, rest []byte) error
	Pair(key, value []byte) error
}

// Collector keys what a Mapper emits. It keeps none of its arguments.
type Collector interface {
	// Shape sends a row, or says why the shape must be rejected.
	Shape(*schemas.Shape) (refusal, err error)
	// Pair sends a key and a value, or returns false if they are a record to read shapes from.
	Pair(key, value []byte) (sent bool, err error)
	Reject(schemas.Reject) error
	// Census counts the shapes so far. Its fields are in the order that rows refer to them.
	Census() typing.Census
}

// Reduction is what a Sealer works with.
type Reduction struct {
	*protocol.Order
	// Rewrites are the stored segments to merge in.
	Rewrites []protocol.Rewrite
	Store    store.Store
	// Memory is how many bytes of rows may be held.
	Memory int64
	// Progress puts off the plan's deadline.
	Progress func()
}

// Sealer turns one shuffle partition's values into segments.
type Sealer interface {
	// Add takes over count values of one key, and may pass them to wire.Release.
	Add(key []byte, values wire.Batch, count int64) error
	// Seal returns once the segments are durable.
	Seal() (*protocol.Sealed, error)
}
