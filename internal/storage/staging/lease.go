package staging

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
)

const (
	renewInterval = time.Second
	// leaseTimeout is how long a lease must stand still before its build counts as dead.
	leaseTimeout = 10 * time.Second
)

// lease stands in for a lock in a store that has none: a file that its holder keeps
// changing. Others watch it, so no two clocks have to agree.
type lease struct {
	store store.Store
	owner []byte
	stop  context.CancelFunc
	done  chan struct{}
}

func takeLease(ctx context.Context, st store.Store) (*lease, error) {
	if err := store.Probe(ctx, st); err != nil {
		return nil, err
	}
	l := &lease{store: st, owner: []byte(manifest.NewID()), done: make(chan struct{})}
	err := st.Create(ctx, claimName, l.owner)
	if errors.Is(err, fs.ErrExist) {
		err = l.takeOver(ctx)
	}
	if err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.renew(ctx)
	return l, nil
}

func (l *lease) takeOver(ctx context.Context) error {
	first, err := l.store.Read(ctx, claimName)
	now := first
	for deadline := time.Now().Add(leaseTimeout); err == nil && !l.owns(now) && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(renewInterval / 2):
		}
		now, err = l.store.Read(ctx, claimName)
		if err == nil && !bytes.Equal(now, first) {
			return ErrBusy
		}
	}
	if errors.Is(err, fs.ErrNotExist) { // its holder has finished, and others may be waiting too
		err = l.store.Create(ctx, claimName, l.owner)
		if errors.Is(err, fs.ErrExist) {
			return ErrBusy
		}
	}
	if err != nil {
		return err
	}
	return l.store.Replace(ctx, claimName, l.owner)
}

func (l *lease) owns(content []byte) bool { return bytes.HasPrefix(content, l.owner) }

// check fails if another build has taken the lease over, as after a long pause of ours.
func (l *lease) check(ctx context.Context) error {
	content, err := l.store.Read(ctx, claimName)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !l.owns(content) {
		return fmt.Errorf("%w at %s, and took this one for dead", ErrBusy, l.store.Location(""))
	}
	return err
}

func (l *lease) renew(ctx context.Context) {
	defer close(l.done)
	for beat := 0; ; beat++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewInterval):
		}
		if l.check(ctx) == nil {
			_ = l.store.Replace(ctx, claimName, fmt.Appendf(nil, "%s %d", l.owner, beat)) // or the next one does
		}
	}
}

// release may fail: the next build then waits for the lease to run out.
func (l *lease) release() {
	l.stop()
	<-l.done
	ctx, cancel := context.WithTimeout(context.Background(), leaseTimeout)
	defer cancel()
	if l.check(ctx) == nil {
		_ = l.store.Delete(ctx, claimName)
	}
}
