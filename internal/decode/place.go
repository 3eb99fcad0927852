package decode

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/schemas"
)

// places names the lines of a record that came from a file. It counts on from
// the last one named, so a record with many rejects is still read once. Use a
// zero value for each record.
type places struct {
	offset, lines int
}

// at returns "file:line" of an offset in the record's value, or "" if the record
// names no place.
func (p *places) at(record *schemas.Record, offset int) string {
	header := record.Header(schemas.PlaceHeader)
	colon := bytes.LastIndexByte(header, ':')
	first, err := strconv.Atoi(string(header[colon+1:]))
	if colon < 0 || err != nil {
		return string(header)
	}
	if offset < p.offset {
		*p = places{}
	}
	p.lines += bytes.Count(record.Value[p.offset:offset], []byte{'\n'})
	p.offset = offset
	return string(header[:colon+1]) + strconv.Itoa(first+p.lines)
}

// reject hands sink the part of the record's value from start to end.
func (p *places) reject(record *schemas.Record, start, end int, sink Sink, why error) error {
	reason := strings.ToValidUTF8(why.Error(), "\uFFFD")
	return sink.Reject(schemas.Reject{Place: p.at(record, start), Reason: reason, Data: record.Value[start:end]})
}

// deliver hands sink the shape read from start to end, or rejects that part of the
// record's value if there is a reason why, or the sink has one.
func (p *places) deliver(record *schemas.Record, start, end int, sink Sink, shape *schemas.Shape, why error) error {
	why, err := offer(sink, shape, why)
	if why != nil {
		return p.reject(record, start, trimEnd(record.Value, start, end), sink, why)
	}
	return err
}

func fromFile(record *schemas.Record) bool { return record.Header(schemas.PlaceHeader) != nil }
