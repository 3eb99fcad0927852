// Package table keeps an index's versions in a Delta Lake log: it loads them,
// commits them, mirrors the newest in _master.grid, and expires the old ones.
// docs/format.md describes what it stores.
//
// It knows nothing of Kafka, of how plans are made, or of what a segment holds.
package table

import (
	"errors"
	"fmt"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/schemas"
)

var (
	// ErrNoIndex means that the store holds no version log.
	ErrNoIndex = errors.New("no index")
	// ErrNoVersion means that a version has expired or is yet to come.
	ErrNoVersion = errors.New("no such version")
	// ErrReplaced means that another index now stands where a snapshot's stood.
	ErrReplaced = errors.New("the index was deleted and another made in its place")
	// ErrSuperseded means that the log has moved on without the caller, who must load it again.
	ErrSuperseded = errors.New("superseded")
	// ErrCorrupt means that stored files are damaged or missing. No retry helps.
	ErrCorrupt = errors.New("corrupt index")
	// ErrUnsupported means a Delta table that is not an index, or an index in a newer format.
	ErrUnsupported = errors.New("unsupported table")
)

// Snapshot is one version of an index. Snapshots share their slices and maps,
// so nothing in one may be changed.
type Snapshot struct {
	Version schemas.Version
	// Time is when the version was committed.
	Time     time.Time
	Settings manifest.Settings
	State    manifest.State
	Layout   manifest.Layout
	// Segments are the live segments of rows, and Rejects those of RejectCell, oldest first.
	Segments []manifest.Segment
	Rejects  []manifest.Segment

	// grid renders _master.grid once, however many ticks compare it.
	grid func() []byte
}

// beforeFirst is what version 0 builds on.
func beforeFirst() *Snapshot { return &Snapshot{Version: -1} }

func corrupt(place string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrCorrupt, place, cause)
}
