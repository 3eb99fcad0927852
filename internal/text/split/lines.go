// Package split finds where rows and values end in text, without reading what
// they mean. The producer cuts files with it and the partitioners take the pieces
// apart with it, so the two always agree. It does no I/O.
//
// Its functions take the text so far and whether more may follow, and return a
// length of 0 if they need more.
package split

import "bytes"

// Lines returns the length of the first whole lines that hold at least size bytes.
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
