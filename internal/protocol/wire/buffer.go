package wire

import (
	"runtime"
	"sync"
)

// BufferSize is how many bytes of one key's values cross the shuffle together.
const BufferSize = 256 << 10

// Fresh memory costs more in page faults than the rows cost to copy.
var buffers = sync.Pool{New: func() any { return new([BufferSize]byte) }}

// NewBuffer returns an empty buffer with room for n bytes, a recycled one if that wastes little.
func NewBuffer(n int) []byte {
	if n > BufferSize || n < BufferSize/2 {
		return make([]byte, 0, n)
	}
	return buffers.Get().(*[BufferSize]byte)[:0]
}

// Release recycles b, to which nothing may refer any more.
func Release(b []byte) {
	if cap(b) == BufferSize {
		buffers.Put((*[BufferSize]byte)(b[:BufferSize]))
	}
}

// Prefetch brings b into the processor's cache, many lines at a time. A walk from frame
// to frame would wait for each in turn.
func Prefetch(b []byte) {
	const cacheLine = 64
	var sum byte
	for at := 0; at < len(b); at += cacheLine {
		sum += b[at]
	}
	runtime.KeepAlive(sum)
}
