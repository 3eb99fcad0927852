package field

// Arena lends memory for the fields of one record, and lends it again for the next.
// The zero Arena is ready, and a nil one allocates each time.
type Arena struct {
	fields block[Field]
	bytes  block[byte]
}

// Reset takes back all that was lent.
func (a *Arena) Reset() { a.fields.used, a.bytes.used = 0, 0 }

// Fields returns n null fields, and never nil.
func (a *Arena) Fields(n int) []Field {
	if a == nil {
		return make([]Field, n)
	}
	fields := a.fields.take(n, 512)
	clear(fields)
	return fields
}

// Buffer returns an empty buffer with room for n bytes.
func (a *Arena) Buffer(n int) []byte {
	if a == nil {
		return make([]byte, 0, n)
	}
	return a.bytes.take(n, 16<<10)[:0]
}

// Array returns an empty Array, which allocates only if it gets long.
func (a *Arena) Array() Array { return Array{a.Buffer(128)} }

type block[T any] struct {
	items []T
	used  int
}

// take leaves a full block to the garbage collector, so that a huge record is not held on to.
func (b *block[T]) take(n, blockSize int) []T {
	if n > blockSize {
		return make([]T, n)
	}
	if b.items == nil || b.used+n > blockSize {
		b.items, b.used = make([]T, blockSize), 0
	}
	b.used += n
	return b.items[b.used-n : b.used : b.used]
}
