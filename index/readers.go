package index

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// maxOpenSegments bounds the files and footers that an Index keeps between queries.
const maxOpenSegments = 512

// readers keeps the segments last used open.
type readers struct {
	store  store.Store
	mu     sync.Mutex
	open   *simplelru.LRU[string, *reader]
	closed bool
}

// reader is an open segment, which its last holder closes.
type reader struct {
	*segment.Reader
	holders atomic.Int32
}

func (r *reader) hold() *reader {
	r.holders.Add(1)
	return r
}

func (r *reader) release() {
	if r.holders.Add(-1) == 0 {
		_ = r.Close() // nothing was written, so nothing can be lost
	}
}

func newReaders(st store.Store, limit int) *readers {
	open, _ := simplelru.NewLRU(limit, func(_ string, r *reader) { r.release() }) // fails only if limit < 1
	return &readers{store: st, open: open}
}

// get returns a reader for the caller to release. If it has to be opened, keep
// says whether it then stays open.
func (rs *readers) get(ctx context.Context, meta *manifest.Segment, keep bool) (*reader, error) {
	if r, err := rs.find(meta.Path); r != nil || err != nil {
		return r, err
	}
	opened, err := segment.Open(ctx, rs.store, *meta)
	if err != nil {
		return nil, err
	}
	r := &reader{Reader: opened}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if keep && !rs.closed && !rs.open.Contains(meta.Path) {
		rs.open.Add(meta.Path, r.hold())
	}
	return r.hold(), nil
}

func (rs *readers) find(path string) (r *reader, err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.closed {
		return nil, ErrClosed
	}
	r, _ = rs.open.Get(path)
	if r != nil {
		r.hold()
	}
	return r, nil
}

// keepOnly lets go of all but the live segments, so that clean-up frees the others' space.
func (rs *readers) keepOnly(live []manifest.Segment) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	retired := map[string]bool{}
	for _, path := range rs.open.Keys() {
		retired[path] = true
	}
	for i := range live {
		delete(retired, live[i].Path)
	}
	for path := range retired {
		rs.open.Remove(path)
	}
}

func (rs *readers) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.closed = true
	rs.open.Purge()
}
