package split

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// maxQuotedLines limits a quoted field past its first line, so that a stray quote
// does not pull the rest of a file into memory.
const maxQuotedLines = 16 << 20

// ErrUnclosed reports a row that ends inside a quoted field.
var ErrUnclosed = errors.New("a quote is never closed")

// CSV splits RFC 4180 text, and what people write in its place. A quote is
// ordinary text unless it opens a field, so 5" pipe and "Big" Lake come through as
// written. A field whose opening quote has no partner ends with its line.
type CSV struct {
	delimiter byte
	fields    [][]byte
	unescaped []byte
}

// NewCSV returns a CSV for a delimiter: one ASCII character, or "tab".
func NewCSV(delimiter string) (*CSV, error) {
	if delimiter == "tab" || delimiter == `\t` {
		delimiter = "\t"
	}
	if len(delimiter) != 1 || delimiter == `"` || delimiter == "\n" || delimiter == "\r" {
		return nil, fmt.Errorf(`the delimiter %q is not one character such as , ; | or "tab"`, delimiter)
	}
	return &CSV{delimiter: delimiter[0]}, nil
}

// Rows returns the length of the first whole rows that hold at least size bytes.
// It visits only the quotes.
func (c *CSV) Rows(text []byte, size int, atEOF bool) int {
	end := Lines(text, size, atEOF)
	for at := 0; at < end; {
		i := bytes.IndexByte(text[at:end], '"')
		if i < 0 {
			break
		}
		if at += i; !c.startsField(text, at) {
			at++
			continue
		}
		kind, _, next := c.quoted(text, at, atEOF)
		if kind == incomplete {
			return 0
		}
		if at = next; at >= end {
			n := Lines(text[at:], 0, atEOF)
			if n == 0 && !atEOF {
				return 0
			}
			end = at + n
		}
	}
	return end
}

// Row splits the first row of text, which must end where a row does, and returns
// its length. The fields are valid until the next call.
func (c *CSV) Row(text []byte) (fields [][]byte, n int, err error) {
	c.fields, c.unescaped = c.fields[:0], c.unescaped[:0]
	for at := 0; ; at++ {
		kind, closing, next := bare, 0, 0
		opening := c.skipSpaces(text, at)
		if opening < len(text) && text[opening] == '"' {
			kind, closing, next = c.quoted(text, opening, true)
		}
		switch kind {
		case unclosed:
			return nil, min(next+1, len(text)), ErrUnclosed
		case closed:
			c.fields = append(c.fields, text[opening+1:closing])
		case escaped:
			c.fields = append(c.fields, c.unescape(text[opening+1:closing]))
		default:
			next = c.bareEnd(text, opening)
			field := text[at:next]
			for len(field) > 0 && field[len(field)-1] == '\r' {
				field = field[:len(field)-1]
			}
			c.fields = append(c.fields, field)
		}
		if at = next; at == len(text) || text[at] == '\n' {
			return c.fields, min(at+1, len(text)), nil
		}
	}
}

// Blank reports whether a row holds nothing, as a spreadsheet's empty rows do.
func (c *CSV) Blank(row []byte) bool {
	quotes := 0
	for _, b := range row {
		switch b {
		case '"':
			if quotes++; quotes > 2 {
				return false
			}
		case c.delimiter, '\n':
			if quotes == 1 {
				return false
			}
			quotes = 0
		case ' ', '\t', '\r', endOfDOSFile:
		default:
			return false
		}
	}
	return true
}

const endOfDOSFile = 0x1a

type fieldKind uint8

const (
	bare       fieldKind = iota // its quotes are text
	closed                      // properly quoted
	escaped                     // the same, with doubled quotes inside
	unclosed                    // its opening quote has no partner
	incomplete                  // more text will tell
)

// quoted reads the field whose first character is the quote at opening. It
// returns the closing quote's offset, and that at which to read on.
func (c *CSV) quoted(text []byte, opening int, atEOF bool) (kind fieldKind, closing, next int) {
	kind, closing = closed, opening
	for {
		i := bytes.IndexByte(text[closing+1:], '"')
		if i < 0 {
			return unpartnered(text, opening, atEOF)
		}
		if closing += i + 1; closing+1 == len(text) || text[closing+1] != '"' {
			break
		}
		kind, closing = escaped, closing+1
	}
	next = c.skipSpaces(text, closing+1)
	for next < len(text) && text[next] == '\r' {
		next++
	}
	switch {
	case next == len(text) && !atEOF:
		return incomplete, 0, 0
	case next == len(text), text[next] == c.delimiter, text[next] == '\n':
		return kind, closing, next
	}
	if i := bytes.IndexByte(text[opening:closing], '\n'); i >= 0 {
		return unclosed, 0, opening + i
	}
	return bare, 0, opening + 1
}

func unpartnered(text []byte, opening int, atEOF bool) (kind fieldKind, closing, next int) {
	next = len(text)
	if i := bytes.IndexByte(text[opening:], '\n'); i >= 0 {
		next = opening + i
	}
	if atEOF || len(text)-next > maxQuotedLines {
		return unclosed, 0, next
	}
	return incomplete, 0, 0
}

func (c *CSV) bareEnd(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	delimiter := c.delimiter
	// Eight bytes at a time: the lowest bit of found marks the first byte that a or b has as zero.
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at : at+8])
		a, b := word^ones*uint64(delimiter), word^ones*'\n'
		if found := ((a-ones)&^a | (b-ones)&^b) & highs; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(text) && text[at] != delimiter && text[at] != '\n' {
		at++
	}
	return at
}

func (c *CSV) startsField(text []byte, at int) bool {
	for at > 0 && text[at-1] == ' ' && c.delimiter != ' ' {
		at--
	}
	return at == 0 || text[at-1] == c.delimiter || text[at-1] == '\n'
}

func (c *CSV) skipSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' && c.delimiter != ' ' {
		at++
	}
	return at
}

func (c *CSV) unescape(field []byte) []byte {
	start := len(c.unescaped)
	for {
		i := bytes.IndexByte(field, '"')
		if i < 0 {
			c.unescaped = append(c.unescaped, field...)
			return c.unescaped[start:]
		}
		c.unescaped, field = append(c.unescaped, field[:i+1]...), field[i+2:]
	}
}
