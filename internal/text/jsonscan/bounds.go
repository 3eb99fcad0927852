package jsonscan

import "bytes"

// lookAhead bounds one look ahead among coordinates, which keeps a scan linear.
const lookAhead = 1024

// maxBraces bounds the memory for an object that never closes. No value may nest so deep.
const maxBraces = 10 * MaxDepth

// Bounds finds where values end without parsing them, also if they are damaged. Files
// are cut into records with it, and records into shapes and rejects, so the two agree.
// The zero Bounds is ready.
type Bounds struct {
	// ByLine trusts lines over brackets: an object at the start of a line is never nested.
	ByLine bool
	// arrays counts, for each enclosing object, the arrays that were open in it.
	arrays []int
}

// Object returns the length of the object that text starts with, or 0 if it needs more
// text. If its quotes or brackets do not pair up, or it is not an object, whole is false and
// the length runs at most to where the next object seems to start.
func (b *Bounds) Object(text []byte, atEOF bool) (n int, whole bool) {
	if len(text) == 0 || text[0] != '{' {
		return nextObject(text, 0, atEOF), false
	}
	b.arrays = b.arrays[:0]
	arrays, paired, quoted := 0, true, true
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			end, sound := stringEnd(text, at)
			if !sound && quoted { // the brackets may still close, but not past the next object
				limit := nextObject(text, at, atEOF)
				text, atEOF, quoted = text[:limit], true, false
			}
			at = end
		case '{':
			if at > 0 && (!opensValue(text, at, arrays > 0) || b.ByLine && startsLine(text, at)) {
				return at, false
			}
			if len(b.arrays) == maxBraces {
				return nextObject(text, at, atEOF), false
			}
			b.arrays, arrays = append(b.arrays, arrays), 0
		case '}':
			last := len(b.arrays) - 1
			paired = paired && arrays == 0
			if last == 0 {
				return at + 1, paired && quoted
			}
			b.arrays, arrays = b.arrays[:last], b.arrays[last]
		case '[', ']':
			run := plainRun(text[at:min(at+lookAhead, len(text))])
			arrays += bytes.Count(run, []byte{'['}) - bytes.Count(run, []byte{']'})
			at += len(run) - 1
		}
	}
	if atEOF {
		return len(text), false
	}
	return 0, false
}

// Array returns the length of the array that text starts with, whose objects may be
// damaged. If it is not closed, the length is how far the search went.
func (b *Bounds) Array(text []byte) (n int, closed bool) {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at, _ = stringEnd(text, at)
		case '{':
			if b.ByLine && startsLine(text, at) {
				return at, false
			}
			n, _ := b.Object(text[at:], true)
			at += n - 1
		case '[':
			depth++
		case ']':
			depth--
			if depth == 0 {
				return at + 1, true
			}
		}
	}
	return len(text), false
}

// NextLine returns the offset of the first object past text's start that starts a line,
// or text's length.
func NextLine(text []byte) int {
	for at := 1; at < len(text); at++ {
		if text[at] == '{' && startsLine(text, at) {
			return at
		}
	}
	return len(text)
}

// RecordSeparator starts each text of an RFC 8142 sequence.
const RecordSeparator = 0x1e

func startsLine(text []byte, at int) bool { return text[at-1] == '\n' || text[at-1] == RecordSeparator }

// plainRun returns what comes before the first quote or brace.
func plainRun(text []byte) []byte {
	for _, c := range []byte(`}"{`) {
		if i := bytes.IndexByte(text, c); i >= 0 {
			text = text[:i]
		}
	}
	return text
}

// stringEnd finds the quote that closes a string, or the end of text. The string is
// not sound if what follows shows that a quote is missing or stray.
func stringEnd(text []byte, opening int) (end int, sound bool) {
	for end = opening + 1; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	for at := end + 1; at < len(text); at++ {
		if c := text[at]; c > ' ' {
			return end, c == ':' || c == ',' || c == '}' || c == ']'
		}
	}
	return end, true
}

// opensValue reports whether the brace at that offset is where a nested value may be.
func opensValue(text []byte, at int, inArray bool) bool {
	for at--; at > 0 && text[at] <= ' '; {
		at--
	}
	return text[at] == ':' || text[at] == '[' || text[at] == ',' && inArray
}

// nextObject finds the first brace after from that does not look nested.
func nextObject(text []byte, from int, atEOF bool) int {
	for at := from + 1; at < len(text); at++ {
		if text[at] == '{' && (!opensValue(text, at, false) || startsLine(text, at)) {
			return at
		}
	}
	if atEOF {
		return len(text)
	}
	return 0
}
