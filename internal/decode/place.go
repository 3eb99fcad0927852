package decode

import (
	"bytes"
	"strconv"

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
