package decode

import (
	"bytes"
	"slices"
)

// reserve makes room at once for the WKB of a long text, in which each vertex has one
// such mark. Left to append, it would be copied at every quarter that it grows.
func reserve(wkb, text []byte, mark byte) []byte {
	const long, vertexBytes = 1 << 20, 16
	if len(text) < long {
		return wkb[:0]
	}
	return slices.Grow(wkb[:0], min(vertexBytes*bytes.Count(text, []byte{mark}), len(text))+long/16)
}
