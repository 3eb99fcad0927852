// Package jsonscan reads JSON that is already in memory, validating as it goes
// and without allocating. It exists because jsontext's cost per token dominates
// on coordinates; it knows nothing of what the JSON means.
package jsonscan

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/text/number"
)

// MaxDepth limits how deeply the arrays and objects of a skipped value may nest.
const MaxDepth = 200

// Scanner is a place in a JSON text. The first error sticks, and ends every loop:
//
//	for more := s.Open('{'); more; more = s.More('}') {
//		name, value := s.Name(), s.Skip()
//	}
//
// Assigning a copy back goes back. What it returns is valid until Reset.
type Scanner struct {
	data      []byte
	at        int
	err       error
	unescaped []byte
}

// Reset starts on data at an offset.
func (s *Scanner) Reset(data []byte, at int) {
	s.data, s.at, s.err, s.unescaped = data, at, nil, s.unescaped[:0]
}

// Offset returns the place of the next byte, or of the error.
func (s *Scanner) Offset() int { return s.at }

// Rest returns the text from Offset on.
func (s *Scanner) Rest() []byte { return s.data[s.at:] }

// Seek moves to an offset, unless there has been an error.
func (s *Scanner) Seek(at int) {
	if s.err == nil {
		s.at = at
	}
}

// Err returns the first error.
func (s *Scanner) Err() error { return s.err }

// Fail stops the scanner with err, unless it has an error already.
func (s *Scanner) Fail(err error) {
	if s.err == nil {
		s.err, s.data = err, s.data[:s.at]
	}
}

// expected fails, saying what should have come next.
func (s *Scanner) expected(what string) {
	switch {
	case s.err != nil:
	case s.at == len(s.data):
		s.Fail(fmt.Errorf("the JSON ends where it needs %s", what))
	default:
		s.Fail(fmt.Errorf("the JSON has %.16q where it needs %s", s.data[s.at:min(s.at+64, len(s.data))], what))
	}
}

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// End fails unless only white space is left.
func (s *Scanner) End() {
	s.Peek()
	if s.at < len(s.data) {
		s.expected("no more text")
	}
}

var wanted = [...]string{'[': "'['", '{': "'{'", ']': "',' or ']'", '}': "',' or '}'"}

// Open reads '{' or '[' and reports whether a member follows. If none does, it
// reads the closing bracket too.
func (s *Scanner) Open(bracket byte) bool {
	if s.Peek() != bracket {
		s.expected(wanted[bracket])
		return false
	}
	s.at++
	if s.Peek() == bracket+(']'-'[') {
		s.at++
		return false
	}
	return true
}

// More reads a comma or the closing bracket, and reports whether it was a comma.
func (s *Scanner) More(bracket byte) bool {
	c := s.Peek()
	if c != ',' && c != bracket {
		s.expected(wanted[bracket])
		return false
	}
	s.at++
	return c == ','
}

// Name reads a member's name and its colon.
func (s *Scanner) Name() []byte {
	name := s.Text()
	if s.Peek() == ':' {
		s.at++
	} else {
		s.expected("':'")
	}
	return name
}

// plain marks the bytes that stand for themselves in a string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// Text reads a string and returns its contents, which are valid UTF-8.
func (s *Scanner) Text() []byte {
	if s.Peek() != '"' {
		s.expected("a string")
		return nil
	}
	rest := s.data[s.at+1:]
	for i, c := range rest {
		if plain[c] {
			continue
		}
		if c != '"' {
			break
		}
		s.at += i + 2
		return rest[:i:i]
	}
	return s.unusualText()
}

// ErrNotUTF8 is the error for a string in another encoding.
var ErrNotUTF8 = errors.New("the text is not UTF-8: save or send it as UTF-8")

func (s *Scanner) unusualText() []byte {
	end, escaped := s.at+1, false
	for ; end < len(s.data) && s.data[end] != '"' && s.data[end] >= ' '; end++ {
		if s.data[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if end >= len(s.data) || s.data[end] != '"' {
		s.at = min(end, len(s.data))
		s.expected("the closing quote of a string")
		return nil
	}
	text := s.data[s.at+1 : end : end]
	if !utf8.Valid(text) {
		s.Fail(ErrNotUTF8)
		return nil
	}
	if escaped {
		all, err := jsontext.AppendUnquote(s.unescaped, s.data[s.at:end+1])
		if err != nil {
			s.expected("a string with valid escapes")
			return nil
		}
		text, s.unescaped = all[len(s.unescaped):len(all):len(all)], all
	}
	s.at = end + 1
	return text
}

// Float reads a number that a float64 can hold.
func (s *Scanner) Float() float64 {
	s.Peek()
	f, n, _ := number.JSONPrefix(s.data[s.at:])
	if n == 0 {
		s.expected("a finite number")
	}
	s.at += n
	return f
}

// NonFinite reads NaN, Infinity or -Infinity, which are not JSON but are what Python
// writes. If anything else comes next, it reads nothing and returns false.
func (s *Scanner) NonFinite() (f float64, ok bool) {
	switch first := s.Peek(); first {
	case 'N':
		return math.NaN(), s.take("NaN")
	case 'I':
		return math.Inf(1), s.take("Infinity")
	default:
		return math.Inf(-1), first == '-' && s.take("-Infinity")
	}
}

// Pair reads an array of two numbers, which is most of GeoJSON. If anything else
// comes next, it reads nothing and returns false.
func (s *Scanner) Pair() (x, y float64, ok bool) {
	rest, ok := cutMark(s.data[s.at:], '[')
	x, n, _ := number.JSONPrefix(rest)
	rest, comma := cutMark(rest[n:], ',')
	y, m, _ := number.JSONPrefix(rest)
	rest, closed := cutMark(rest[m:], ']')
	ok = ok && comma && closed && n > 0 && m > 0
	if ok {
		s.at = len(s.data) - len(rest)
	}
	return x, y, ok
}

// cutMark cuts a punctuation mark, and a space on either side of it, from the start of text.
func cutMark(text []byte, mark byte) (rest []byte, ok bool) {
	if len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	if len(text) < 2 || text[0] != mark {
		return text, false
	}
	if text[1] == ' ' {
		return text[2:], true
	}
	return text[1:], true
}

// Skip reads any value and returns its JSON.
func (s *Scanner) Skip() []byte {
	s.Peek()
	start := s.at
	s.skip(0)
	return s.data[start:s.at:s.at]
}

func (s *Scanner) skip(depth int) {
	switch c := s.Peek(); c {
	case '"':
		s.Text()
	case '{', '[':
		if depth == MaxDepth {
			s.Fail(fmt.Errorf("the JSON nests more than %d deep", MaxDepth))
		}
		for more := s.Open(c); more; more = s.More(c + (']' - '[')) {
			if c == '{' {
				s.Name()
			}
			s.skip(depth + 1)
		}
	case 't':
		s.word("true")
	case 'f':
		s.word("false")
	case 'n':
		s.word("null")
	default:
		n := number.JSONLength(s.data[s.at:])
		if n == 0 {
			s.expected("a value")
		}
		s.at += n
	}
}

func (s *Scanner) word(word string) {
	if !s.take(word) {
		s.expected("a value")
	}
}

// take reads word if it comes next.
func (s *Scanner) take(word string) bool {
	end := s.at + len(word)
	if end > len(s.data) || string(s.data[s.at:end]) != word {
		return false
	}
	s.at = end
	return true
}
