package local

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// RecordBytes is the size to fill a record to: small enough to sample with and to stay
// in the processor's cache, large enough that its headers cost nothing.
const RecordBytes = 32 << 10

// batchBytes is how much of a split is read at a time.
const batchBytes = 4 * RecordBytes

// Source is one partition of records. It is an input.Sink until the last record is in.
// Of a record that lies in a file as it is, or as rows of Parquet, it keeps only the place.
type Source struct {
	scratch *Scratch
	time    time.Time

	mu      sync.Mutex
	records []stored
	bytes   int64

	bookmarks input.Bookmarks
}

type stored struct {
	key     []byte
	headers []schemas.Header
	// value has only a size, which is an estimate, if there are rows.
	value extent
	rows  *input.Rows
}

// recordOverhead is about what a stored takes.
const recordOverhead = 128

// NewSource returns an empty Source whose records all bear that time.
func NewSource(scratch *Scratch, at time.Time) *Source {
	return &Source{scratch: scratch, time: at.Truncate(time.Millisecond)}
}

// Size returns how many records there are, and about how many bytes their values have.
func (s *Source) Size() (end schemas.Offset, bytes int64) {
	return schemas.Offset(len(s.records)), s.bytes
}

// Send implements input.Sink.
func (s *Source) Send(ctx context.Context, r *schemas.Record, in input.Place) (err error) {
	record := stored{key: bytes.Clone(r.Key)}
	switch {
	case in.Path != "":
		record.value.Extent = in.Holding(r.Value)
	case len(r.Value) == 0 || s.scratch.reserve(len(r.Value)+recordOverhead):
		record.value = inMemory(bytes.Clone(r.Value))
	default:
		record.value, err = s.scratch.spill(r.Value)
		if err != nil {
			return err
		}
	}
	s.add(record, r.Headers)
	return ctx.Err()
}

// SendExtent implements input.DeferredSink.
func (s *Source) SendExtent(ctx context.Context, headers []schemas.Header, value input.Extent) error {
	s.add(stored{value: extent{Extent: value}}, headers)
	return ctx.Err()
}

// SendRows implements input.DeferredSink.
func (s *Source) SendRows(ctx context.Context, headers []schemas.Header, rows input.Rows) error {
	s.add(stored{value: extent{Size: rows.Bytes}, rows: &rows}, headers)
	return ctx.Err()
}

func (s *Source) add(record stored, headers []schemas.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var before []schemas.Header
	if len(s.records) > 0 {
		before = s.records[len(s.records)-1].headers
	}
	record.headers = slices.Clone(headers)
	for i, h := range headers {
		if i < len(before) && bytes.Equal(before[i].Value, h.Value) { // a file's format, which may be long
			record.headers[i].Value = before[i].Value
		} else {
			record.headers[i].Value = bytes.Clone(h.Value)
		}
	}
	s.records, s.bytes = append(s.records, record), s.bytes+int64(record.value.Size)
}

// Release closes the files, and frees the pages, that are kept between reads.
func (s *Source) Release() { s.bookmarks.Close() }

// Reader implements transport.Source.
func (s *Source) Reader(protocol.Topic, int32) transport.Reader {
	return &reader{Source: s, open: files{}, rows: input.NewRowReader(&s.bookmarks)}
}

type reader struct {
	*Source
	open    files
	rows    *input.RowReader
	values  []byte
	fetched []transport.Record
}

func (r *reader) Read(ctx context.Context, span schemas.Range) iter.Seq2[transport.Batch, error] {
	return func(yield func(transport.Batch, error) bool) {
		defer r.Close()
		for span.Len() > 0 {
			batch, err := r.next(ctx, span, batchBytes)
			if !yield(batch, err) || err != nil {
				return
			}
			span.Start = batch.End
		}
	}
}

func (r *reader) Fetch(ctx context.Context, span schemas.Range, limit int32) (transport.Batch, error) {
	defer r.open.close()
	return r.next(ctx, span, int(limit))
}

// Close leaves the place of the last Fetch to other readers.
func (r *reader) Close() error {
	r.open.close()
	r.rows.Pause()
	return nil
}

func (r *reader) next(ctx context.Context, span schemas.Range, limit int) (transport.Batch, error) {
	r.values, r.fetched = slices.Grow(r.values[:0], min(limit, batchBytes)+2*RecordBytes), r.fetched[:0]
	end := span.Start
	for size := 0; end < span.End && size < limit; end++ {
		s := &r.records[end]
		value, err := r.load(s)
		if err != nil {
			return transport.Batch{}, err
		}
		size += len(value) + recordOverhead
		r.fetched = append(r.fetched, transport.Record{Key: s.key, Value: value, Headers: s.headers, Offset: end, Timestamp: r.time, Epoch: -1})
	}
	return transport.Batch{Start: span.Start, End: end, Records: r.fetched}, ctx.Err()
}

// load copies even what is in memory, since a Mapper may change a record that is read again.
func (r *reader) load(s *stored) (value []byte, err error) {
	start := len(r.values)
	switch {
	case s.rows != nil:
		r.values, err = r.rows.Append(r.values, s.rows)
		if err != nil {
			return nil, fault.Permanent(err)
		}
	case s.value.Path != "":
		r.values = slices.Grow(r.values, s.value.Size)[:start+s.value.Size]
		err = r.open.read(r.values[start:], s.value)
	case s.value.data == nil:
		return nil, nil // a tombstone
	default:
		r.values = append(r.values, s.value.data...)
	}
	return slices.Clip(r.values[start:]), err
}
