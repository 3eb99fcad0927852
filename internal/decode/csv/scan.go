// Package csv owns delimited text: its syntax, its dialects, and where its header is.
// Files are cut into records with it and records into rows, so the two always agree.
// It does no I/O, and knows nothing of the types of cells.
package csv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/text/linescan"
)

// maxQuotedLines limits a quoted field past its first line, so that a stray quote
// does not pull the rest of a file into memory.
const maxQuotedLines = 16 << 20

// ErrUnclosed reports a row that ends inside a quoted field.
var ErrUnclosed = errors.New("a quote is never closed")

// Scanner reads RFC 4180 text, and what people write in its place. A quote is
// ordinary text unless it opens a field, so 5" pipe and "Big" Lake come through as
// written. A field whose opening quote has no partner ends with its line.
type Scanner struct {
	delimiter byte
	// unquoted makes every quote text, and strict lets no Reader doubt one.
	unquoted, strict bool
	fields           [][]byte
	unescaped        []byte
	// A field of the last row started with a quote; it had nothing after that quote.
	sawQuote, sawDitto bool
}

// NewScanner returns a Scanner for a delimiter, which is one ASCII character or "tab",
// and for a schemas.Format's Quotes.
func NewScanner(delimiter, quotes string) (*Scanner, error) {
	if delimiter == "tab" || delimiter == `\t` {
		delimiter = "\t"
	}
	if len(delimiter) != 1 || delimiter == `"` || delimiter == "\n" || delimiter == "\r" {
		return nil, fmt.Errorf(`the delimiter %q is not one character such as , ; | or "tab"`, delimiter)
	}
	if quotes != "" && quotes != "none" && quotes != "strict" {
		return nil, fmt.Errorf("--quotes is %q: choose none or strict", quotes)
	}
	return &Scanner{delimiter: delimiter[0], unquoted: quotes == "none", strict: quotes == "strict"}, nil
}

// Rows returns the length of the first whole rows that hold at least size bytes, or 0
// if it needs more text. It visits only the quotes.
func (c *Scanner) Rows(text []byte, size int, atEOF bool) int {
	end := linescan.Lines(text, size, atEOF)
	if c.unquoted {
		return end
	}
	for at := 0; at < end; {
		i := bytes.IndexByte(text[at:end], '"')
		if i < 0 {
			break
		}
		at += i
		if !c.startsField(text, at) {
			at++
			continue
		}
		kind, _, next := c.quoted(text, at, atEOF)
		if kind == incomplete {
			return 0
		}
		at = next
		if at >= end {
			n := linescan.Lines(text[at:], 0, atEOF)
			if n == 0 && !atEOF {
				return 0
			}
			end = at + n
		}
	}
	return end
}

// Row reads the first row of text, which must end where a row does, and returns
// its length. The fields are valid until the next call.
func (c *Scanner) Row(text []byte) (fields [][]byte, n int, err error) { return c.row(text, false) }

// line reads one line in which a ditto mark, or a quote with no partner, is text.
func (c *Scanner) line(text []byte) [][]byte {
	fields, _, _ := c.row(text, true)
	return fields
}

func (c *Scanner) row(text []byte, stray bool) (fields [][]byte, n int, err error) {
	c.fields, c.unescaped, c.sawQuote, c.sawDitto = c.fields[:0], c.unescaped[:0], false, false
	for at := 0; ; at++ {
		kind, closing, next := bare, 0, 0
		opening := c.skipSpaces(text, at)
		if opening < len(text) && text[opening] == '"' && !c.unquoted {
			kind, closing, next = c.open(text, opening, stray)
		}
		var cell []byte
		switch kind {
		case unclosed:
			return nil, min(next+1, len(text)), ErrUnclosed
		case closed:
			cell = text[opening+1 : closing]
		case escaped:
			cell = c.unescape(text[opening+1 : closing])
		default:
			next = c.bareEnd(text, opening)
			cell = text[at:next]
			for len(cell) > 0 && cell[len(cell)-1] == '\r' {
				cell = cell[:len(cell)-1]
			}
		}
		if len(c.fields) < field.Max {
			c.fields = append(c.fields, cell)
		} else {
			err = field.ErrTooMany
		}
		at = next
		if at == len(text) || text[at] == '\n' {
			return c.fields, min(at+1, len(text)), err
		}
	}
}

// open is quoted for a row that is being read.
func (c *Scanner) open(text []byte, opening int, stray bool) (kind fieldKind, closing, next int) {
	after := c.skipPadding(text, opening+1)
	ditto := after == len(text) || text[after] == c.delimiter || text[after] == '\n'
	c.sawQuote, c.sawDitto = true, c.sawDitto || ditto
	if stray && ditto {
		return bare, 0, 0
	}
	kind, closing, next = c.quoted(text, opening, true)
	if stray && kind == unclosed {
		return bare, 0, 0
	}
	return kind, closing, next
}

// skipPadding skips what may stand between a quote and the end of its field.
func (c *Scanner) skipPadding(text []byte, at int) int {
	at = c.skipSpaces(text, at)
	for at < len(text) && text[at] == '\r' {
		at++
	}
	return at
}

// Blank reports whether a row holds nothing, as a spreadsheet's empty rows do.
func (c *Scanner) Blank(row []byte) bool {
	quotes := 0
	for _, b := range row {
		switch b {
		case '"':
			quotes++
			if quotes > 2 {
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
func (c *Scanner) quoted(text []byte, opening int, atEOF bool) (kind fieldKind, closing, next int) {
	kind, closing = closed, opening
	for {
		i := bytes.IndexByte(text[closing+1:], '"')
		if i < 0 {
			return unpartnered(text, opening, atEOF)
		}
		closing += i + 1
		if closing+1 == len(text) || text[closing+1] != '"' {
			break
		}
		kind, closing = escaped, closing+1
	}
	next = c.skipPadding(text, closing+1)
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

func (c *Scanner) bareEnd(text []byte, at int) int {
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

func (c *Scanner) startsField(text []byte, at int) bool {
	for at > 0 && text[at-1] == ' ' && c.delimiter != ' ' {
		at--
	}
	return at == 0 || text[at-1] == c.delimiter || text[at-1] == '\n'
}

func (c *Scanner) skipSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' && c.delimiter != ' ' {
		at++
	}
	return at
}

func (c *Scanner) unescape(cell []byte) []byte {
	start := len(c.unescaped)
	c.unescaped = slices.Grow(c.unescaped, len(cell))
	for {
		i := bytes.IndexByte(cell, '"')
		if i < 0 {
			c.unescaped = append(c.unescaped, cell...)
			return c.unescaped[start:]
		}
		c.unescaped, cell = append(c.unescaped, cell[:i+1]...), cell[i+2:]
	}
}
