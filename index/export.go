package index

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"sync"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/render/export"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
)

// Format names a kind of export.
type Format = export.Format

// The formats. docs/query.md says what each holds.
const (
	GeoJSONLines = export.GeoJSONLines
	GeoJSON      = export.GeoJSON
	CSV          = export.CSV
	Parquet      = export.Parquet
)

const (
	maxLanes   = 32
	chunkBytes = 256 << 10
)

// Export writes the rows that q chooses to w, with every column that q names, null
// or not. It uses several cores, and memory that does not grow with the result.
// After an error, w may have taken part of the output.
func (x *Index) Export(ctx context.Context, w io.Writer, format Format, q Query) error {
	s, err := x.prepare(q)
	if err != nil {
		return err
	}
	out, err := export.NewWriter(w, format, export.Table{
		CRS: s.crs, Columns: s.columns, Distance: s.ruler != nil, Unlisted: s.fields == nil && len(s.State.Columns) >= typing.MaxColumns,
	})
	if err != nil {
		return invalid("%w", err)
	}
	write := s.exportBatches
	if q.Nearest != nil || q.Limit > 0 {
		write = s.exportRows
	}
	if err := write(ctx, out); err != nil {
		return err
	}
	return out.Close()
}

// exportRows is for searches in which each row depends on those before it.
func (s *search) exportRows(ctx context.Context, out export.Writer) (failed error) {
	var chunk []byte
	encoder := out.NewEncoder()
	err := s.rows(ctx, func(row *Row) bool {
		chunk, failed = encoder.Append(chunk, &row.Row, row.Distance)
		if len(chunk) >= chunkBytes {
			chunk, failed = chunk[:0], out.Write(chunk)
		}
		return failed == nil
	})
	err = cmp.Or(err, failed)
	if err != nil {
		return err
	}
	return out.Write(chunk)
}

// lane encodes one batch at a time.
type lane struct {
	scanner
	encoder export.Encoder
	chunk   []byte
	done    chan error
}

// exportBatches encodes several batches at once, and writes them in the walk's order.
func (s *search) exportBatches(ctx context.Context, out export.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()

	var busy []*lane
	writeOldest := func() (*lane, error) {
		l := busy[0]
		busy = busy[1:]
		if err := <-l.done; err != nil {
			return nil, err
		}
		return l, out.Write(l.chunk)
	}
	lanes := min(2*runtime.GOMAXPROCS(0), maxLanes)
	w := walker{search: s, visit: func(b batch) (err error) {
		var l *lane
		if len(busy) < lanes {
			l = &lane{search: s, readsRows: true, encoder: out.NewEncoder(), done: make(chan error, 1)}
		} else {
			l, err = writeOldest()
		}
		if err != nil {
			return err
		}
		busy = append(busy, l)
		b.reader.hold()
		running.Go(func() { l.done <- l.encode(ctx, b) })
		return nil
	}}
	err := w.walk(ctx, s.root())
	for err == nil && len(busy) > 0 {
		_, err = writeOldest()
	}
	return err
}

func (l *lane) encode(ctx context.Context, b batch) error {
	defer b.reader.release()
	l.chunk = l.chunk[:0]
	return l.scan(ctx, b, func(c *segment.Cursor, i int) error {
		err := c.Row(i, &l.row)
		if err == nil {
			l.chunk, err = l.encoder.Append(l.chunk, &l.row, 0)
		}
		return err
	})
}
