package decode

import (
	"bytes"
	"errors"

	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/schemas"
)

var (
	byteOrderMark = []byte("\uFEFF")
	errEmpty      = errors.New("the record is empty")
	errNotObject  = errors.New("this is not a JSON object: if it is in another format, name that with --format")
)

// sequence walks the JSON objects of one record, which may stand side by side, a
// line each or in an array. It finds where a bad one ends, so that it costs no other.
type sequence struct {
	record *schemas.Record
	sink   Sink
	places places
	// body is where the JSON starts, after any framing.
	body int
	// damagedTo is the end of the text that damage has been seen to swallow. Up to there
	// lines are trusted over brackets, or each bad line would scan all the rest.
	damagedTo int
	bounds    jsonscan.Bounds
}

// objectReader hands the sink whatever the object at data[start:] holds, and returns its end.
type objectReader interface {
	readObject(q *sequence, data []byte, start int) (end int, err error)
}

// read walks the record's value from an offset.
func (q *sequence) read(record *schemas.Record, start int, sink Sink, r objectReader) error {
	*q = sequence{record: record, sink: sink, body: start, bounds: q.bounds}
	start = skipSeparators(record.Value, start)
	if start == len(record.Value) && !fromFile(record) {
		return q.reject(0, start, errEmpty)
	}
	return q.each(record.Value, start, r, false)
}

func (q *sequence) each(data []byte, at int, r objectReader, inArray bool) (err error) {
	for at = skipSeparators(data, at); at < len(data) && err == nil; at = skipSeparators(data, at) {
		if data[at] == '{' {
			at, err = r.readObject(q, data, at)
			continue
		}
		end, closed := q.extent(data, at)
		if closed && data[at] == '[' && !inArray {
			err = q.each(data[:end-1], at+1, r, true)
		} else {
			err = q.reject(at, end, errNotObject)
		}
		at = end
	}
	return err
}

func (q *sequence) reject(start, end int, why error) error {
	return q.places.reject(q.record, q.withFraming(start), end, q.sink, why)
}

func (q *sequence) deliver(start, end int, shape *schemas.Shape, why error) error {
	return q.places.deliver(q.record, q.withFraming(start), end, q.sink, shape, why)
}

// withFraming keeps a framed message whole, so that its reject can be sent again.
func (q *sequence) withFraming(start int) int {
	if start == q.body {
		return 0
	}
	return start
}

// rejectObject rejects the object at data[start:] and returns its end.
func (q *sequence) rejectObject(data []byte, start int, why error) (end int, err error) {
	end, _ = q.extent(data, start)
	return end, q.reject(start, end, why)
}

func skipSeparators(data []byte, at int) int {
	for at < len(data) {
		switch c := data[at]; {
		case c == ' ', c == '\n', c == '\r', c == '\t', c == ',', c == jsonscan.RecordSeparator:
			at++
		case c == byteOrderMark[0] && bytes.HasPrefix(data[at:], byteOrderMark):
			at += len(byteOrderMark)
		default:
			return at
		}
	}
	return at
}

// extent returns the end of a value that may not be valid JSON: its closing
// bracket or, failing that, the last thing before a line that starts an object.
func (q *sequence) extent(data []byte, start int) (end int, closed bool) {
	if data[start] != '{' && data[start] != '[' {
		return q.strayEnd(data, start), false
	}
	q.bounds.ByLine = start < q.damagedTo
	text := data[start:]
	var n int
	if text[0] == '[' {
		n, closed = q.bounds.Array(text)
	} else {
		n, closed = q.bounds.Object(text, true)
	}
	if !closed {
		q.damagedTo = max(q.damagedTo, start+n)
		n = jsonscan.NextLine(text[:n])
	}
	return trimEnd(data, start, start+n), closed
}

// strayEnd returns the end of something that is no object or array. In a file
// that is the end of its line; a message in another format is kept whole.
func (q *sequence) strayEnd(data []byte, start int) int {
	byLine := fromFile(q.record)
	for at := start + 1; at < len(data); at++ {
		if data[at] == '\n' && (byLine || startsObject(data[at+1:])) {
			return trimEnd(data, start, at)
		}
		// After null or a number in an array.
		if data[at] == ',' && startsObject(bytes.TrimLeft(data[at+1:], " ")) {
			return at
		}
	}
	return len(data)
}

func startsObject(line []byte) bool {
	return len(line) > 0 && line[0] == '{' || len(line) > 1 && line[0] == jsonscan.RecordSeparator && line[1] == '{'
}

func trimEnd(data []byte, start, end int) int {
	return start + len(bytes.TrimRight(data[start:end], "\r\n\x1e"))
}
