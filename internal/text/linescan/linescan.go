// Package linescan finds where lines end in text that is still being read. It does no I/O.
package linescan

import "bytes"

// Lines returns the length of the first whole lines that hold at least size bytes,
// or 0 if it needs more text.
func Lines(text []byte, size int, atEOF bool) int {
	from := min(max(size-1, 0), len(text))
	if i := bytes.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	if atEOF {
		return len(text)
	}
	return 0
}
