package kafka

import (
	"slices"
	"sync"

	"github.com/shapeloom/shapeloom/internal/transport"
)

// arena is the memory of one transport.Batch, which the next may use again.
type arena struct {
	records []transport.Record
	data    []byte
	// spent is the memory that the batch has taken.
	spent int
}

func (a *arena) reset() { a.records, a.data, a.spent = a.records[:0], a.data[:0], 0 }

// add returns the next record, with the room for headers that it had last time.
func (a *arena) add() *transport.Record {
	a.records, a.spent = slices.Grow(a.records, 1)[:len(a.records)+1], a.spent+recordOverhead
	return &a.records[len(a.records)-1]
}

func (a *arena) allocate(n int) []byte {
	if cap(a.data)-len(a.data) < n {
		a.data = make([]byte, 0, max(n, min(2*cap(a.data), defaultFetchBytes)))
	}
	start := len(a.data)
	a.data, a.spent = a.data[:start+n], a.spent+n
	return a.data[start : start+n : start+n]
}

// shrink gives back the end of the last allocation.
func (a *arena) shrink(n int) { a.data, a.spent = a.data[:len(a.data)-n], a.spent-n }

var arenas = sync.Pool{New: func() any { return new(arena) }}
