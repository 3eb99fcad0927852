package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// errBroken means that the log's files do not lead to a version. That is damage
// if the log stands still, and otherwise a race with clean-up.
var errBroken = errors.New("the log has a gap")

// Load returns the newest version.
func Load(ctx context.Context, st store.Store) (*Snapshot, error) {
	if s := loadPacked(ctx, st); s != nil {
		return s, nil
	}
	return loadHead(ctx, st)
}

// loadHead returns the newest version, from the Delta log alone.
func loadHead(ctx context.Context, st store.Store) (*Snapshot, error) {
	var broken error
	for tried := schemas.Version(-1); ; {
		log, err := listLog(ctx, st, 0)
		switch {
		case err != nil:
			return nil, err
		case log.head() < 0:
			return nil, noIndex(st)
		case log.head() == tried:
			return nil, fmt.Errorf("%w: %w", ErrCorrupt, broken)
		}
		tried = log.head()
		s, err := log.load(ctx, st, tried)
		if !errors.Is(err, errBroken) {
			return s, err
		}
		broken = err
	}
}

func noIndex(st store.Store) error { return fmt.Errorf("%w at %s", ErrNoIndex, st.Location("")) }

// LoadVersion returns version v, or an error that is ErrNoVersion.
func LoadVersion(ctx context.Context, st store.Store, v schemas.Version) (*Snapshot, error) {
	var broken error
	for tried := schemas.Version(-2); ; {
		log, err := listLog(ctx, st, 0)
		if err != nil {
			return nil, err
		} else if log.head() < 0 {
			return nil, noIndex(st)
		}
		oldest, start := log.oldest(), newest(log.checkpoints, v)
		switch {
		case v < oldest || v > log.head():
			return nil, fmt.Errorf("%w: %s keeps versions %d to %d, not %d", ErrNoVersion, st.Location(""), oldest, log.head(), v)
		case start == tried && v < log.lastCheckpoint():
			return nil, fmt.Errorf("%w: version %d has expired: %w", ErrNoVersion, v, broken)
		case start == tried:
			return nil, fmt.Errorf("%w: %w", ErrCorrupt, broken)
		}
		s, err := log.load(ctx, st, v)
		if !errors.Is(err, errBroken) {
			return s, err
		}
		tried, broken = start, err
	}
}

// oldest returns the first version that the listed files could give.
func (l listing) oldest() schemas.Version {
	if len(l.checkpoints) == 0 || newest(l.commits, 0) == 0 {
		return 0
	}
	return l.checkpoints[0].version
}

// load builds version v on the checkpoint before it.
func (l listing) load(ctx context.Context, st store.Store, v schemas.Version) (*Snapshot, error) {
	base := beforeFirst()
	if start := newest(l.checkpoints, v); start >= 0 {
		var err error
		base, err = readCheckpoint(ctx, st, start)
		if err != nil {
			return nil, err
		}
	}
	return base.advance(ctx, st, v)
}

// Refresh returns the newest version, which is s itself if nothing was committed
// since. It fails with ErrNoIndex or ErrReplaced if s's index is gone.
func (s *Snapshot) Refresh(ctx context.Context, st store.Store) (*Snapshot, error) {
	head, err := s.follow(ctx, st)
	if !errors.Is(err, errBroken) {
		return head, err
	}
	head, err = loadHead(ctx, st)
	switch {
	case err != nil:
		return nil, err
	case head.Settings.ID != s.Settings.ID:
		return nil, fmt.Errorf("%s: %w", st.Location(""), ErrReplaced)
	case head.Version < s.Version:
		return nil, corrupt(st.Location(logFolder), fmt.Errorf("the log went back from version %d to %d", s.Version, head.Version))
	}
	return head, nil
}

// follow returns the newest version by way of the commits after s.
func (s *Snapshot) follow(ctx context.Context, st store.Store) (*Snapshot, error) {
	log, err := listLog(ctx, st, s.Version)
	switch head := log.head(); {
	case err != nil:
		return nil, err
	case head < s.Version, log.lastCheckpoint()-s.Version > 2*s.checkpointInterval(): // the checkpoint is nearer
		return nil, errBroken
	case head > s.Version:
		return s.advance(ctx, st, head)
	}
	return s, s.checkStored(ctx, st)
}

// advance applies the commits after s, up to version v.
func (s *Snapshot) advance(ctx context.Context, st store.Store, v schemas.Version) (*Snapshot, error) {
	if v == s.Version {
		return s, nil
	}
	f, parent := newFold(s), s.identity()
	for next := s.Version + 1; next <= v; next++ {
		place := st.Location(commitName(next))
		actions, err := readCommit(ctx, st, next)
		if err != nil {
			return nil, err
		}
		info := actions[0].Info
		if next > 0 && !info.follows(parent) {
			return nil, fmt.Errorf("%w: %s does not follow the version before it", errBroken, place)
		}
		if err := f.apply(actions); err != nil {
			return nil, corrupt(place, err)
		}
		parent = info.identity
	}
	if err := checkReal(ctx, st, v, parent); err != nil {
		return nil, err
	}
	next, err := f.snapshot(v)
	if err != nil {
		return nil, corrupt(st.Location(commitName(v)), err)
	}
	return next, nil
}

func (c *commitInfo) follows(parent identity) bool { return parent == identity{c.Index, c.Parent} }

// checkReal makes sure that the commit just read as version v is not a zombie's.
// A zombie stands down, so nothing is ever built on its commit.
func checkReal(ctx context.Context, st store.Store, v schemas.Version, id identity) error {
	if doubt, err := checkpointAfter(ctx, st, v); err != nil || !doubt {
		return err
	}
	child, err := readInfo(ctx, st, v+1)
	if err == nil && !child.follows(id) {
		return fmt.Errorf("%w: nothing follows %s", errBroken, st.Location(commitName(v)))
	}
	return err
}

func readCommit(ctx context.Context, st store.Store, v schemas.Version) ([]action, error) {
	data, err := readLogFile(ctx, st, commitName(v))
	if err != nil {
		return nil, err
	}
	return decodeCommit(st.Location(commitName(v)), data)
}

func readLogFile(ctx context.Context, st store.Store, name string) ([]byte, error) {
	data, err := st.Read(ctx, name)
	return data, missingIsBroken(st, name, err)
}

func missingIsBroken(st store.Store, name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing", errBroken, st.Location(name))
	}
	return err
}
