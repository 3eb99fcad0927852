package wire

import "sync"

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
