package decode

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/schemas"
)

// Place returns "file:line" (or "file:row") of the shape that the Sink is being handed,
// or "" if its record names no place. Call it from Sink.Shape, and not for every
// shape: it counts the record's lines.
func (d *Decoder) Place() string {
	s := &d.sink
	if s.record == nil {
		return ""
	}
	return placeAfter(s.record, s.current.row+bytes.Count(s.record.Value[:s.current.offset], []byte{'\n'}))
}

// shapeStart is where a shape starts in its record: at an offset of text, or in a row of typed values.
type shapeStart struct{ offset, row int }

// mark notes for Decoder.Place where the next shape starts.
func mark(sink Sink, at shapeStart) {
	if s, ok := sink.(*recordSink); ok {
		s.current = at
	}
}

// placeAfter returns the place that lies n lines or rows after the record's first.
func placeAfter(record *schemas.Record, n int) string {
	header := record.Header(PlaceHeader)
	colon := bytes.LastIndexByte(header, ':')
	first, err := strconv.Atoi(string(header[colon+1:]))
	if colon < 0 || err != nil {
		return string(header)
	}
	return string(header[:colon+1]) + strconv.Itoa(first+n)
}

// places names the lines of a record that came from a file. It counts on from
// the last one named, so a record with many rejects is still read once. Use a
// zero value for each record.
type places struct {
	offset, lines int
}

// at returns "file:line" of an offset in the record's value, or "" if the record
// names no place.
func (p *places) at(record *schemas.Record, offset int) string {
	if offset < p.offset {
		*p = places{}
	}
	p.lines += bytes.Count(record.Value[p.offset:offset], []byte{'\n'})
	p.offset = offset
	return placeAfter(record, p.lines)
}

// reject hands sink the part of the record's value from start to end.
func (p *places) reject(record *schemas.Record, start, end int, sink Sink, why error) error {
	reason := strings.ToValidUTF8(why.Error(), "\uFFFD")
	return sink.Reject(schemas.Reject{Place: p.at(record, start), Reason: reason, Data: record.Value[start:end]})
}

// deliver hands sink the shape read from start to end, or rejects that part of the
// record's value if there is a reason why, or the sink has one.
func (p *places) deliver(record *schemas.Record, start, end int, sink Sink, shape *schemas.Shape, why error) error {
	mark(sink, shapeStart{offset: start})
	why, err := offer(sink, shape, why)
	if why != nil {
		return p.reject(record, start, trimEnd(record.Value, start, end), sink, why)
	}
	return err
}

func fromFile(record *schemas.Record) bool { return record.Header(PlaceHeader) != nil }
