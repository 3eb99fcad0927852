package input

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/schemas"
)

// Sink takes records. It must be safe for concurrent use.
type Sink interface {
	// Send takes a record's key, value and headers, which are valid only during the call.
	Send(context.Context, *schemas.Record, Place) error
}

// Place is where a record's value can be read again, byte for byte. It has no Path if it cannot.
type Place struct {
	Path   string
	Offset int64
}

// Extent is bytes at a Place, with the checksum that shows whether they are still there.
type Extent struct {
	Place
	Size int
	CRC  uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Holding returns the extent of data, which lies at p.
func (p Place) Holding(data []byte) Extent {
	return Extent{Place: p, Size: len(data), CRC: crc32.Checksum(data, castagnoli)}
}

// DeferredSink takes records whose values stay in their files. Headers are valid only during the call.
type DeferredSink interface {
	SendExtent(context.Context, []schemas.Header, Extent) error
	SendRows(context.Context, []schemas.Header, Rows) error
}

// Output says where records go, and how large they are.
type Output struct {
	Sink Sink
	// Deferred, if set, takes the records of Parquet files and large text files that can be read again.
	Deferred DeferredSink
	// RecordBytes is the size to fill a record to, or 0 for one shape a record.
	RecordBytes int
}

// stream sends records that share a file and a format. It serves one goroutine.
type stream struct {
	Output
	file   string // empty for Go values
	record schemas.Record
}

func (o Output) open(file string, format schemas.Format, folders ...decode.Folder) (*stream, error) {
	header, err := json.Marshal(decode.Header{Format: format, Folders: folders})
	if err != nil {
		return nil, fmt.Errorf("describing the format: %w", err)
	}
	s := &stream{Output: o, file: file}
	s.record.Headers = []schemas.Header{{Key: decode.FormatHeader, Value: header}}
	if file != "" {
		s.record.Headers = append(s.record.Headers, schemas.Header{Key: decode.PlaceHeader, Value: []byte(file + ":")})
	}
	return s, nil
}

// headersAt returns the headers of a record that starts at that line or row.
func (s *stream) headersAt(line int64) []schemas.Header {
	if s.file != "" {
		place := &s.record.Headers[1]
		place.Value = strconv.AppendInt(place.Value[:len(s.file)+1], line, 10)
	}
	return s.record.Headers
}

// send sends one record that starts at that line or row. The caller may reuse value.
func (s *stream) send(ctx context.Context, line int64, value []byte, in Place) error {
	s.record.Headers, s.record.Value = s.headersAt(line), value
	return s.Sink.Send(ctx, &s.record, in)
}
