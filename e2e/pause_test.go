package e2e

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
	"github.com/shapeloom/shapeloom/partitioner"
)

// hold stops a process at a chosen point, until it is released.
type hold struct {
	mu       sync.Mutex
	held     chan struct{}
	released chan struct{}
	// frozen is true from reaching the point until the release.
	frozen bool
}

func newHold() *hold { return &hold{} }

// arm makes the next to reach the point stop there, and returns a channel that closes then.
func (h *hold) arm() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.held, h.released = make(chan struct{}), make(chan struct{})
	return h.held
}

func (h *hold) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released != nil {
		close(h.released)
	}
	h.held, h.released, h.frozen = nil, nil, false
}

// pass blocks while the process is stopped. With point set, it is where it stops.
func (h *hold) pass(point bool) {
	h.mu.Lock()
	if point && h.held != nil && !h.frozen {
		h.frozen = true
		close(h.held)
	}
	frozen, released := h.frozen, h.released
	h.mu.Unlock()
	if frozen {
		<-released
	}
}

// mapper stops at the end of a map, when it has emitted rows and not yet reported.
func (h *hold) mapper() partitioner.Mapper { return holdingMapper{hold: h} }

type holdingMapper struct {
	partitioner.BestOverlap
	hold *hold
}

func (m holdingMapper) Cleanup(c *partitioner.Context) error {
	m.hold.pass(!c.Sampling())
	return nil
}

// store stops at the first operation that matches.
func (h *hold) store(kind storetest.Kind, name string) func(store.Store) store.Store {
	return func(st store.Store) store.Store {
		return uncancelled{storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
			h.pass(op.Kind == kind && strings.Contains(op.Name, name))
			return storetest.None
		})}
	}
}

// uncancelled lets a woken process finish the change that it was making, as a
// real one does before it hears that it has lost its place.
type uncancelled struct{ store.Store }

func (u uncancelled) Create(ctx context.Context, name string, data []byte) error {
	return u.Store.Create(context.WithoutCancel(ctx), name, data)
}

func (u uncancelled) Replace(ctx context.Context, name string, data []byte) error {
	return u.Store.Replace(context.WithoutCancel(ctx), name, data)
}

// network stops the process's heartbeats with it.
func (h *hold) network() []kgo.Opt {
	return []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return heldConn{conn, h}, nil
	})}
}

type heldConn struct {
	net.Conn
	hold *hold
}

func (c heldConn) Write(p []byte) (int, error) {
	c.hold.pass(false)
	return c.Conn.Write(p)
}

func TestAPausedRoleWakesAfterItsSuccessorHasCleanedUp(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		role shapeloom.Role
		kind storetest.Kind
		file string
	}{
		{"committer before it commits", shapeloom.Committer, storetest.Create, ".json"},
		{"committer before it replaces the master file", shapeloom.Committer, storetest.Replace, "_master"},
		{"committer before it checkpoints", shapeloom.Committer, storetest.Replace, "_last_checkpoint"},
		{"committer before it lists segments", shapeloom.Committer, storetest.List, manifest.RejectsFolder},
		{"committer before it deletes", shapeloom.Committer, storetest.Delete, ".parquet"},
		{"reducer before it writes", shapeloom.Reducer, storetest.Write, ".parquet"},
		{"reducer while it compacts", shapeloom.Reducer, storetest.ReadAt, ".parquet"},
		{"partitioner before it reports", shapeloom.Partitioner, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, 2)
			hold := newHold()
			options := w.options()
			options.Retention, options.Mapper = 1, newHold().mapper
			others, successor, zombie := options, options, options
			others.Roles = shapeloom.Committer | shapeloom.Partitioner | shapeloom.Reducer ^ c.role
			successor.Roles, zombie.Roles = c.role, c.role
			// So little memory that the partitioner has sent rows by the time it stops.
			zombie.Kafka, zombie.Mapper, zombie.Memory = hold.network(), hold.mapper, 32<<10
			all := []*process{w.start(others), w.through(hold.store(c.kind, c.file)).start(zombie)}
			t.Cleanup(hold.release)
			w.send(100)
			w.caughtUp()

			held := hold.arm()
			w.until("the role is paused", func() bool {
				w.send(60)
				select {
				case <-held:
					return true
				default:
					return false
				}
			})
			all = append(all, w.start(successor))
			for range 12 {
				w.send(60)
				w.caughtUp()
			}
			hold.release()
			// With the successor gone, the next commit shows that the zombie is awake and well.
			w.must(all[2].stop())
			w.send(60)
			w.caughtUp()
			w.settled()
			w.must(all[0].stop())
			w.must(all[1].stop())
			w.check()
		})
	}
}

// settled waits for _master.grid, which follows a commit.
func (w *world) settled() {
	w.Helper()
	w.until("_master.grid matches the log", func() bool { return w.head().CheckMaster(w.ctx, w.store()) == nil })
}

// Two committers have each sealed a plan for the same version, and both try to create it.
func TestTwoCommittersAtOnce(t *testing.T) {
	w := newWorld(t, 2)
	hold := newHold()
	workers, first, second := w.options(), w.options(), w.options()
	workers.Roles, first.Roles, second.Roles = shapeloom.Partitioner|shapeloom.Reducer, shapeloom.Committer, shapeloom.Committer
	first.Kafka = hold.network()
	w.start(workers)
	zombie := w.through(hold.store(storetest.Create, ".json")).start(first)
	t.Cleanup(hold.release)
	w.send(100)
	w.caughtUp()

	held := hold.arm()
	w.send(100)
	w.awaits("the first committer is about to commit", held)
	w.send(100)
	successor := w.start(second)
	w.caughtUp()
	w.send(100)
	w.caughtUp()
	w.must(successor.stop())
	hold.release()
	w.send(100)
	w.caughtUp()
	w.settled()
	w.must(zombie.stop())
	w.check()
}

func TestRebalanceInTheMiddleOfATask(t *testing.T) {
	t.Parallel()
	for name, role := range map[string]shapeloom.Role{"map": shapeloom.Partitioner, "reduce": shapeloom.Reducer} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			hold := newHold()
			first, second := w.options(), w.options()
			first.Mapper, first.Memory = hold.mapper, 64<<10
			firstStore := func(st store.Store) store.Store { return st }
			if role == shapeloom.Reducer {
				first.Mapper, firstStore = newHold().mapper, func(st store.Store) store.Store {
					return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
						if op.Kind == storetest.Write {
							hold.pass(true)
						}
						return storetest.None
					})
				}
			}
			var worked atomic.Bool
			second.Roles = role
			second.Mapper = func() partitioner.Mapper { worked.Store(true); return newHold().mapper() }
			secondStore := func(st store.Store) store.Store {
				return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
					worked.CompareAndSwap(false, strings.HasSuffix(op.Name, ".parquet"))
					return storetest.None
				})
			}
			w.send(2000)
			held := hold.arm()
			p := w.through(firstStore).start(first)
			t.Cleanup(hold.release)
			w.awaits("a task is under way", held)
			w.through(secondStore).start(second)
			w.until("the newcomer has taken over a task", worked.Load)
			hold.release()
			w.caughtUp()
			w.settled()
			w.must(p.stop())
			w.check()
		})
	}
}

// A deposed committer wakes in its clean-up, with an old head, and lists files that are newer than that.
func TestAPausedJanitorSparesWhatItDoesNotKnow(t *testing.T) {
	w := newWorld(t, 1)
	w.send(100)
	w.mustCatchUp(w.options())
	hold := newHold()
	held, tidied := hold.arm(), make(chan error)
	t.Cleanup(hold.release)
	head, st := w.head(), w.store()
	go func() {
		tidied <- table.NewJanitor(hold.store(storetest.List, manifest.RejectsFolder)(st), 0).Tidy(w.ctx, head)
	}()
	w.awaits("the clean-up is about to list files", held)
	w.send(100)
	w.mustCatchUp(w.options())
	hold.release()
	w.must(<-tidied)
	w.check()
}
