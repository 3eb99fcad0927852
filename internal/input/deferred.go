package input

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/input/geoparquet"
	"github.com/shapeloom/shapeloom/schemas"
)

// Rows stands for a record that is made from a Parquet file each time it is read.
type Rows struct {
	// Bytes is an estimate of the record's size.
	Bytes int
	from  *parquetFile
	span  geoparquet.Span
}

// parquetFile is what it takes to open a Parquet file again. Thousands could not all stay open.
type parquetFile struct {
	path, name string
	options    geoparquet.Options
	// seen is the file as it was first opened.
	seen fs.FileInfo
}

func (p *parquetFile) open() (*os.File, *geoparquet.File, error) {
	file, err := os.Open(p.path)
	if err != nil {
		return nil, nil, err
	}
	if p.seen == nil {
		p.seen, err = file.Stat()
	}
	var contents *geoparquet.File
	if err == nil {
		contents, err = geoparquet.Open(file, p.seen.Size(), p.options)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, contents, nil
}

func (p *parquetFile) changed() bool {
	now, err := os.Stat(p.path)
	return err != nil || !os.SameFile(now, p.seen) || now.Size() != p.seen.Size() || !now.ModTime().Equal(p.seen.ModTime())
}

// bookmark is an open file, with the pages that follow the rows last read.
type bookmark struct {
	last    *Rows
	file    *os.File
	reader  *geoparquet.Reader
	encoder packed.Encoder
}

func openBookmark(p *parquetFile) (*bookmark, error) {
	file, contents, err := p.open()
	if err != nil {
		return nil, err
	}
	b := &bookmark{file: file, reader: contents.NewReader()}
	for _, name := range contents.Names {
		b.encoder.Field(name)
	}
	return b, nil
}

func (b *bookmark) close() {
	b.reader.Close()
	_ = b.file.Close() // it was only read
}

// precedes reports whether b can get to rows without going back.
func (b *bookmark) precedes(rows *Rows) bool {
	last, next := b.last.span, rows.span
	return b.last.from == rows.from && cmp.Or(cmp.Compare(last.Group, next.Group), cmp.Compare(last.End, next.First)) <= 0
}

// Bookmarks keeps the places where RowReaders paused. Splits are taken in order, so each
// worker passes over a row group at most once, however large it is. The zero value is
// ready, and safe for concurrent use.
type Bookmarks struct {
	mu   sync.Mutex
	idle []*bookmark
}

// take returns the nearest bookmark that precedes rows, or else a new one.
func (s *Bookmarks) take(rows *Rows) (*bookmark, error) {
	s.mu.Lock()
	var nearest *bookmark
	for _, b := range s.idle {
		if b.precedes(rows) && (nearest == nil || nearest.precedes(b.last)) {
			nearest = b
		}
	}
	s.idle = slices.DeleteFunc(s.idle, func(b *bookmark) bool { return b == nearest })
	s.mu.Unlock()
	if nearest == nil {
		return openBookmark(rows.from)
	}
	return nearest, nil
}

func (s *Bookmarks) put(b *bookmark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, b)
	if len(s.idle) > runtime.GOMAXPROCS(0) {
		s.idle[0].close()
		s.idle = slices.Delete(s.idle, 0, 1)
	}
}

// Close closes the files. They are opened again if more is read.
func (s *Bookmarks) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.idle {
		b.close()
	}
	s.idle = nil
}

// RowReader makes the values of deferred records. It serves one goroutine.
type RowReader struct {
	shared *Bookmarks
	at     *bookmark
}

// NewRowReader returns a RowReader that goes on from where others have paused.
func NewRowReader(shared *Bookmarks) *RowReader { return &RowReader{shared: shared} }

// Append appends the value of the record that rows stands for.
func (r *RowReader) Append(dst []byte, rows *Rows) ([]byte, error) {
	dst, err := r.pack(dst, rows)
	if rows.from.changed() { // which may well look like damage
		return nil, fmt.Errorf("%s changed while it was being indexed", rows.from.name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rows.from.name, err)
	}
	return dst, nil
}

func (r *RowReader) pack(dst []byte, rows *Rows) (_ []byte, err error) {
	if r.at == nil || !r.at.precedes(rows) {
		r.Pause()
		r.at, err = r.shared.take(rows)
		if err != nil {
			return nil, err
		}
	}
	b := r.at
	b.last, dst = rows, b.encoder.AppendNames(dst)
	err = b.reader.Read(rows.span, func(s *schemas.Shape) error {
		dst = b.encoder.AppendFramedRow(dst, s)
		return nil
	})
	if err != nil {
		b.close()
		r.at = nil
	}
	return dst, err
}

// Pause leaves the reader's place, and its open file, to the Bookmarks.
func (r *RowReader) Pause() {
	if r.at != nil {
		r.shared.put(r.at)
		r.at = nil
	}
}
