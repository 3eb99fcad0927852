package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// ErrFaults reports that Verify found something wrong.
var ErrFaults = errors.New("the index failed verification")

// Verification is what Verify found.
type Verification struct {
	Version       schemas.Version
	Rows, Rejects int64
	// Segments and Bytes count the files of both rows and rejects.
	Segments int
	Bytes    int64
	// Faults is empty if the version is sound.
	Faults []error
}

// Verify reads the whole version and checks its log, checksums, boxes, counts and
// offsets, and that no row is stored twice. After any fault the error is ErrFaults.
// If ctx ends first, the result has the faults found until then.
func (x *Index) Verify(ctx context.Context) (Verification, error) {
	v := verifier{view: x.view.Load(), store: x.store, census: newCensus(maxTiles)}
	v.run(ctx)
	rows, rejects := manifest.Total(v.Segments), manifest.Total(v.Rejects)
	found := Verification{
		Version: v.Version, Rows: rows.Rows, Rejects: rejects.Rows,
		Segments: len(v.Segments) + len(v.Rejects), Bytes: rows.Bytes + rejects.Bytes, Faults: v.faults,
	}
	if ctx.Err() == nil && len(v.faults) > 0 {
		return found, fmt.Errorf("%w: version %d has %s", ErrFaults, v.Version, number.Count(len(v.faults), "fault"))
	}
	return found, ctx.Err()
}

type verifier struct {
	*view
	store  store.Store
	census *census

	mu     sync.Mutex
	faults []error
}

func (v *verifier) run(ctx context.Context) {
	v.report(ctx, table.CheckLog(ctx, v.store))
	v.report(ctx, v.CheckMaster(ctx, v.store))
	v.report(ctx, v.checkRanges())
	before := len(v.faults)
	for done := false; !done && len(v.faults) == before && ctx.Err() == nil; {
		v.readSegments(ctx)
		done = v.census.finishPass()
	}
	if len(v.faults) == before { // or else rows may be missing only because they could not be read
		v.report(ctx, v.checkCounts())
	}
	if repeated := v.census.repeated; repeated.count > 0 {
		v.report(ctx, fmt.Errorf("%s stored more than once, such as %v", number.Count(repeated.count, "row"), repeated.example))
	}
}

func (v *verifier) report(ctx context.Context, fault error) {
	if fault == nil || ctx.Err() != nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults = append(v.faults, fault)
}

// checkRanges checks that each partition is one run of offsets, but for the gaps that the
// user chose to skip, and that the runs have room for the records counted.
func (v *verifier) checkRanges() error {
	offsets := int64(0)
	for partition, source := range v.State.Sources {
		if source.Start < 0 || source.End < source.Start {
			return fmt.Errorf("partition %d has the impossible offsets %v", partition, source.Range)
		}
		offsets += source.Len()
		for _, gap := range source.Gaps {
			offsets -= gap.Clip(source.Range).Len()
		}
	}
	if v.State.Records > offsets {
		return fmt.Errorf("the log counts %s in only %s", number.Count(v.State.Records, "record"), number.Count(offsets, "offset"))
	}
	return nil
}

func (v *verifier) readSegments(ctx context.Context) {
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range slices.Concat(v.Segments, v.Rejects) {
		if ctx.Err() == nil {
			readers.Go(func() error {
				v.report(ctx, v.readSegment(ctx, s))
				return nil
			})
		}
	}
	_ = readers.Wait() // they report for themselves
}

func (v *verifier) readSegment(ctx context.Context, s manifest.Segment) error {
	err := v.readRows(ctx, s)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("segment %s is missing", s.Path)
	}
	return err
}

func (v *verifier) readRows(ctx context.Context, s manifest.Segment) error {
	var stray finding
	places := make([]place, 0, 1024)
	err := segment.VerifyRows(ctx, v.store, s, func(row *schemas.Row) {
		p := place{row.Offset, row.Partition, row.Row}
		if !v.holds(p) {
			stray.add(p)
		}
		places = append(places, p)
		if len(places) == cap(places) {
			v.census.add(places)
			places = places[:0]
		}
	})
	v.census.add(places)
	if err == nil && stray.count > 0 {
		return fmt.Errorf("segment %s has %s outside the version's offsets, such as %v", s.Path, number.Count(stray.count, "row"), stray.example)
	}
	return err
}

// holds reports whether p lies in the version's offset ranges.
func (v *verifier) holds(p place) bool {
	if p.partition < 0 || int(p.partition) >= len(v.State.Sources) {
		return false
	}
	source := &v.State.Sources[p.partition]
	return source.Holds(p.offset) && !slices.ContainsFunc(source.Gaps, func(gap schemas.Range) bool { return gap.Holds(p.offset) })
}

// checkCounts checks what the census found against the log. A record may give no rows, so
// the log's count is only a bound; and a custom Mapper may give rows without a record.
func (v *verifier) checkCounts() error {
	c, read := v.census, v.State.Records-v.State.Tombstones
	switch {
	case c.missing.count > 0:
		return fmt.Errorf("at least %s missing from records whose later rows are there, such as %v", number.Count(c.missing.count, "row"), c.missing.example)
	case c.records > read && v.Settings.Mapper == "":
		return fmt.Errorf("the rows come from %s, and the log counts %d beside tombstones", number.Count(c.records, "record"), read)
	}
	return nil
}
