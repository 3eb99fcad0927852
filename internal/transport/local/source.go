package local

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// RecordBytes is the size to fill a record to: small enough to sample with and to stay
// in the processor's cache, large enough that its headers cost nothing.
const RecordBytes = 32 << 10

// Source is one partition of records. It is an input.Sink until the last record is in.
// Of a record that lies in a file as it is, it keeps only the place.
type Source struct {
	scratch *Scratch
	time    time.Time

	mu      sync.Mutex
	records []stored
	bytes   int64
}

type stored struct {
	key     []byte
	headers []schemas.Header
	value   extent
}

// recordOverhead is about what a stored takes.
const recordOverhead = 128

// NewSource returns an empty Source whose records all bear that time.
func NewSource(scratch *Scratch, at time.Time) *Source {
	return &Source{scratch: scratch, time: at.Truncate(time.Millisecond)}
}

// Size returns how many records there are, and their values' bytes.
func (s *Source) Size() (end schemas.Offset, bytes int64) {
	return schemas.Offset(len(s.records)), s.bytes
}

// Send implements input.Sink.
func (s *Source) Send(ctx context.Context, r *schemas.Record, in input.Place) (err error) {
	record := stored{key: bytes.Clone(r.Key)}
	switch {
	case in.Path != "":
		record.value = extentIn(in.Path, in.Offset, r.Value)
	case len(r.Value) == 0 || s.scratch.reserve(len(r.Value)+recordOverhead):
		record.value = extent{data: bytes.Clone(r.Value), size: len(r.Value)}
	default:
		record.value, err = s.scratch.spill(r.Value)
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var before []schemas.Header
	if len(s.records) > 0 {
		before = s.records[len(s.records)-1].headers
	}
	record.headers = slices.Clone(r.Headers)
	for i, h := range r.Headers {
		if i < len(before) && bytes.Equal(before[i].Value, h.Value) { // a file's format, which may be long
			record.headers[i].Value = before[i].Value
		} else {
			record.headers[i].Value = bytes.Clone(h.Value)
		}
	}
	s.records, s.bytes = append(s.records, record), s.bytes+int64(len(r.Value))
	return ctx.Err()
}

// Reader implements transport.Source.
func (s *Source) Reader(protocol.Topic, int32) transport.Reader {
	return &reader{Source: s, open: files{}}
}

type reader struct {
	*Source
	open    files
	values  []byte
	fetched []transport.Record
}

func (r *reader) Read(ctx context.Context, span schemas.Range) iter.Seq2[transport.Batch, error] {
	return func(yield func(transport.Batch, error) bool) {
		defer r.open.close()
		for span.Len() > 0 {
			batch, err := r.next(ctx, span, 4*RecordBytes)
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

// next copies even what is in memory, since a Mapper may change a record that is read again.
func (r *reader) next(ctx context.Context, span schemas.Range, limit int) (transport.Batch, error) {
	end, size := span.Start, 0
	for ; end < span.End && size+recordOverhead*int(end-span.Start) < limit; end++ {
		size += r.records[end].value.size
	}
	r.values, r.fetched = slices.Grow(r.values[:0], size+1), r.fetched[:0]
	for offset := span.Start; offset < end; offset++ {
		s := &r.records[offset]
		start := len(r.values)
		r.values = r.values[:start+s.value.size]
		value := r.values[start:len(r.values):len(r.values)]
		switch {
		case s.value.path != "":
			if err := r.open.read(value, s.value); err != nil {
				return transport.Batch{}, err
			}
		case s.value.data == nil:
			value = nil // a tombstone
		default:
			copy(value, s.value.data)
		}
		r.fetched = append(r.fetched, transport.Record{Key: s.key, Value: value, Headers: s.headers, Offset: offset, Timestamp: r.time, Epoch: -1})
	}
	return transport.Batch{Start: span.Start, End: end, Records: r.fetched}, ctx.Err()
}
