package input

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/input/geoparquet"
)

// rowPlace is the start of a row of a row group.
type rowPlace struct {
	from  *parquetFile
	group int
	row   int64
}

// precedes reports whether a reader can get from p to q without going back.
func (p rowPlace) precedes(q rowPlace) bool {
	return p.from == q.from && cmp.Or(cmp.Compare(p.group, q.group), cmp.Compare(p.row, q.row)) <= 0
}

// bookmark is an open file, with the pages that follow the rows last read.
type bookmark struct {
	rowPlace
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
		if b.precedes(rows.start()) && (nearest == nil || nearest.precedes(b.rowPlace)) {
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
