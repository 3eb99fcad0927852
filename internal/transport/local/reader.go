package local

import (
	"context"
	"iter"
	"slices"
	"sort"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// batchBytes is how much of a split is read at a time.
const batchBytes = 4 * RecordBytes

// Reader implements transport.Source.
func (s *Source) Reader(protocol.Topic, int32) transport.Reader {
	return &reader{source: s, open: files{}, rows: input.NewRowReader(&s.bookmarks)}
}

// reader copies even what is in memory, since a Mapper may change a record that is read again.
type reader struct {
	source *Source
	open   files
	rows   *input.RowReader
	// rest is the rows of the next offset that its last record had no room for, or nil.
	rest *stored

	// These hold one batch.
	data    []byte
	headers []schemas.Header
	records []transport.Record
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
	batch, err := r.next(ctx, span, int(limit))
	if r.rest != nil { // which a sample can do without
		r.rest = nil
		batch.End++
	}
	return batch, err
}

// Close leaves the place of the last Fetch to other readers.
func (r *reader) Close() error {
	r.open.close()
	r.rows.Pause()
	r.rest = nil
	return nil
}

func (r *reader) next(ctx context.Context, span schemas.Range, limit int) (_ transport.Batch, err error) {
	r.data, r.headers, r.records = slices.Grow(r.data[:0], min(limit, batchBytes)+2*RecordBytes), r.headers[:0], r.records[:0]
	left := span
	for left.Len() > 0 && len(r.data)+len(r.records)*recordOverhead < limit {
		left.Start, err = r.take(left)
		if err != nil {
			return transport.Batch{}, err
		}
	}
	return transport.Batch{Start: span.Start, End: left.Start, Records: r.records}, ctx.Err()
}

// take adds the next record, or those of its run that are in span, to the batch. It returns the first offset with more to read.
func (r *reader) take(span schemas.Range) (next schemas.Offset, err error) {
	s := r.rest
	if s == nil {
		all := r.source.records
		s = &all[sort.Search(len(all), func(i int) bool { return all[i].offset > span.Start })-1]
	}
	value, err := r.load(s)
	if err != nil {
		return 0, err
	}
	if s.isRun {
		return r.addRun(s.offset, value, span), nil
	}
	start := len(r.headers)
	for _, h := range s.headers {
		r.headers = append(r.headers, schemas.Header{Key: h.Key, Value: r.clone(h.Value)})
	}
	r.add(s.offset, r.clone(s.key), value, slices.Clip(r.headers[start:]))
	if r.rest != nil {
		return s.offset, nil
	}
	return s.offset + 1, nil
}

func (r *reader) addRun(offset schemas.Offset, run []byte, span schemas.Range) (next schemas.Offset) {
	for ; len(run) > 0 && offset < span.End; offset++ {
		var key, value []byte
		key, run = cutNullable(run)
		value, run = cutNullable(run)
		if offset >= span.Start {
			r.add(offset, key, value, nil)
		}
	}
	return offset
}

func (r *reader) add(offset schemas.Offset, key, value []byte, headers []schemas.Header) {
	r.records = append(r.records, transport.Record{Key: key, Value: value, Headers: headers, Offset: offset, Timestamp: r.source.time, Epoch: -1})
}

// load returns a value, and sets r.rest if that is only the start of s.
func (r *reader) load(s *stored) (value []byte, err error) {
	start := len(r.data)
	r.rest = nil
	switch {
	case s.rows != nil:
		var rest *input.Rows
		r.data, rest, err = r.rows.Append(r.data, s.rows)
		if err != nil {
			return nil, fault.Permanent(err)
		}
		if rest != nil {
			r.rest = &stored{offset: s.offset, headers: rest.Headers(s.headers), rows: rest}
		}
	case s.value.Path != "":
		r.data = slices.Grow(r.data, s.value.Size)[:start+s.value.Size]
		err = r.open.read(r.data[start:], s.value)
	default:
		return r.clone(s.value.data), nil
	}
	return slices.Clip(r.data[start:]), err
}

// clone copies b to the batch's memory. Nil, which is a tombstone's value, stays nil.
func (r *reader) clone(b []byte) []byte {
	if b == nil {
		return nil
	}
	r.data = append(r.data, b...)
	return slices.Clip(r.data[len(r.data)-len(b):])
}
