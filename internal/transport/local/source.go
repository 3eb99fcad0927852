package local

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/schemas"
)

// RecordBytes is the size to fill a record to: small enough to sample with and to stay
// in the processor's cache, large enough that its headers cost nothing.
const RecordBytes = 32 << 10

// Source is one partition of records. It is an input.Sink until the last record is in.
// Of a record that lies in a file as it is, or as rows of Parquet, it keeps only the place.
type Source struct {
	scratch *Scratch
	time    time.Time

	mu      sync.Mutex
	records []stored
	end     schemas.Offset
	bytes   int64
	// run is the value of the last of records, while that is a run with room for more.
	run []byte

	bookmarks input.Bookmarks
}

// stored is one record, or a run of them.
type stored struct {
	offset  schemas.Offset
	isRun   bool
	key     []byte
	headers []schemas.Header
	// value has only a size, which is an estimate, if there are rows.
	value extent
	rows  *input.Rows
}

// recordOverhead is about what a record takes beside its bytes.
const recordOverhead = 128

// NewSource returns an empty Source whose records all bear that time.
func NewSource(scratch *Scratch, at time.Time) *Source {
	return &Source{scratch: scratch, time: at.Truncate(time.Millisecond)}
}

// Size returns how many offsets there are, and about how many bytes their values have.
func (s *Source) Size() (end schemas.Offset, bytes int64) { return s.end, s.bytes }

// Send implements input.Sink.
func (s *Source) Send(ctx context.Context, r *schemas.Record, in input.Place) (err error) {
	var value extent
	switch {
	case in.Path != "":
		value.Extent = in.Holding(r.Value)
	case len(r.Headers) == 0 && len(r.Key)+len(r.Value) < RecordBytes:
		return s.addToRun(ctx, r)
	default:
		value, err = s.scratch.keep(r.Value)
		if err != nil {
			return err
		}
	}
	return s.add(ctx, stored{key: bytes.Clone(r.Key), value: value}, r.Headers)
}

// SendExtent implements input.DeferredSink.
func (s *Source) SendExtent(ctx context.Context, headers []schemas.Header, value input.Extent) error {
	return s.add(ctx, stored{value: extent{Extent: value}}, headers)
}

// SendRows implements input.DeferredSink.
func (s *Source) SendRows(ctx context.Context, headers []schemas.Header, rows input.Rows) error {
	return s.add(ctx, stored{value: extent{Size: rows.Bytes}, rows: &rows}, headers)
}

func (s *Source) add(ctx context.Context, record stored, headers []schemas.Header) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.endRun(); err != nil {
		return err
	}
	var before []schemas.Header
	if len(s.records) > 0 {
		before = s.records[len(s.records)-1].headers
	}
	record.offset, record.headers = s.end, slices.Clone(headers)
	for i, h := range headers {
		if i < len(before) && bytes.Equal(before[i].Value, h.Value) { // a file's format, which may be long
			record.headers[i].Value = before[i].Value
		} else {
			record.headers[i].Value = bytes.Clone(h.Value)
		}
	}
	s.records, s.end, s.bytes = append(s.records, record), s.end+1, s.bytes+int64(record.value.Size)
	return ctx.Err()
}

// Release closes the files, and frees the pages, that are kept between reads.
func (s *Source) Release() { s.bookmarks.Close() }
