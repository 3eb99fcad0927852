// Package index reads a shapeloom index: it opens one version, finds rows by
// place, distance and time, and exports or plots them. Answers are exact against
// the geometry, and only the leaves that a query touches are read. It also sums up
// a version, verifies it, and lists its files and rejects.
//
// It never writes to an index and knows nothing of Kafka, so any number of
// readers may run beside the pipeline.
package index

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

var (
	// ErrNoIndex means that there is no index at a location.
	ErrNoIndex = table.ErrNoIndex
	// ErrNoVersion means that a version has expired or is yet to come.
	ErrNoVersion = table.ErrNoVersion
	// ErrQuery means that a query makes no sense, or none for this index.
	ErrQuery = errors.New("invalid query")
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the index is closed")
)

// Index is an open index. It stays at one version until Refresh is called, and
// is safe for concurrent use.
type Index struct {
	store      store.Store
	readers    *readers
	view       atomic.Pointer[view]
	refreshing sync.Mutex
}

// view is one version, ready for queries.
type view struct {
	*table.Snapshot
	crs   schemas.CRS
	space spatial.Space
	root  func() *node
}

func newView(s *table.Snapshot) *view {
	v := &view{Snapshot: s, crs: cmp.Or(s.State.CRS, s.Settings.CRS, schemas.LonLat)}
	v.space = spatial.Space{Globe: crs.Geographic(v.crs), Extent: schemas.NoBox()}
	for i := range s.Segments {
		v.space.Extent = v.space.Extent.Union(s.Segments[i].Extent)
	}
	v.root = sync.OnceValue(func() *node { return newTree(s.Segments) })
	return v
}

// Open opens the newest version of the index in a folder or at an s3:// URL.
func Open(ctx context.Context, location string) (*Index, error) {
	return open(ctx, location, table.Load)
}

// OpenVersion opens an earlier version, for as long as the index retains it.
func OpenVersion(ctx context.Context, location string, v schemas.Version) (*Index, error) {
	return open(ctx, location, func(ctx context.Context, st store.Store) (*table.Snapshot, error) {
		return table.LoadVersion(ctx, st, v)
	})
}

func open(ctx context.Context, location string, load func(context.Context, store.Store) (*table.Snapshot, error)) (*Index, error) {
	st, err := store.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	snapshot, err := load(ctx, st)
	if err != nil {
		return nil, err
	}
	x := &Index{store: st, readers: newReaders(st, maxOpenSegments)}
	x.view.Store(newView(snapshot))
	return x, nil
}

// Refresh moves to the newest version. It reads only the commits since the
// current one, and segments that are still live stay open. Queries under way
// finish on the version they began with. After an error nothing has changed.
func (x *Index) Refresh(ctx context.Context) error {
	x.refreshing.Lock()
	defer x.refreshing.Unlock()
	old := x.view.Load().Snapshot
	next, err := old.Refresh(ctx, x.store)
	if err != nil || next == old {
		return err
	}
	x.view.Store(newView(next))
	x.readers.keepOnly(next.Segments)
	return nil
}

// Version returns the version that queries see.
func (x *Index) Version() schemas.Version { return x.view.Load().Version }

// CRS returns the system of the coordinates.
func (x *Index) CRS() schemas.CRS { return x.view.Load().crs }

// Columns returns the attribute columns, in the order that the input gave them.
func (x *Index) Columns() []schemas.Column { return x.view.Load().attributes() }

func (v *view) attributes() (columns []schemas.Column) {
	for _, c := range v.State.Columns {
		columns = append(columns, schemas.Column{Name: c.Name, Field: c.Field, Type: c.Type})
	}
	return columns
}

// Extent returns a box that covers every shape, rounded outward to float32. It is
// empty if no row has a place.
func (x *Index) Extent() schemas.Box { return x.view.Load().space.Extent }

// Close releases the open segments. Queries under way may fail with ErrClosed.
func (x *Index) Close() error {
	x.readers.close()
	return nil
}
