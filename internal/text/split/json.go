package split

import "bytes"

// stride bounds one look ahead among coordinates, which keeps a scan linear.
const stride = 1024

// JSON finds where objects end without parsing them. The zero JSON is ready.
type JSON struct {
	// arrays counts, for each enclosing object, the arrays that were open in it.
	arrays []int
}

// Object returns the length of the object that text starts with. If its quotes or
// brackets do not pair up, or it is no object, whole is false and the length runs to
// where the next object seems to start, so that damage costs one object only.
func (j *JSON) Object(text []byte, atEOF bool) (n int, whole bool) {
	if len(text) == 0 || text[0] != '{' {
		return nextObject(text, 0, atEOF), false
	}
	j.arrays = j.arrays[:0]
	arrays, paired := 0, true
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			end, sound := stringEnd(text, at)
			if !sound {
				return nextObject(text, at, atEOF), false
			}
			at = end
		case '{':
			if at > 0 && !opensValue(text, at, arrays > 0) {
				return at, false
			}
			j.arrays, arrays = append(j.arrays, arrays), 0
		case '}':
			last := len(j.arrays) - 1
			if paired = paired && arrays == 0; last == 0 {
				return at + 1, paired
			}
			j.arrays, arrays = j.arrays[:last], j.arrays[last]
		case '[', ']':
			run := plainRun(text[at:min(at+stride, len(text))])
			arrays += bytes.Count(run, []byte{'['}) - bytes.Count(run, []byte{']'})
			at += len(run) - 1
		}
	}
	if atEOF {
		return len(text), false
	}
	return 0, false
}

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
		if text[at] == '{' && !opensValue(text, at, false) {
			return at
		}
	}
	if atEOF {
		return len(text)
	}
	return 0
}
