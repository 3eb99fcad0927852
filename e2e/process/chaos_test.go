//go:build linux

package process

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

const chaosSession = 2 * time.Second

// chaos keeps two processes of each role, and harms them.
type chaos struct {
	*deployment
	dice   *rand.Rand
	slots  []slot
	faults map[string]int
}

type slot struct {
	role string
	*process
	// awake is closed once the process is not paused.
	awake chan struct{}
}

func setting(name, fallback string) uint64 {
	return must(strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64))
}

// The brokers must allow a session of 2 s, as those of scripts/kafka do.
func TestChaos(t *testing.T) {
	d := newDeployment(t, newSource(t, begin(t)), "SHAPELOOM_SESSION_TIMEOUT="+chaosSession.String(), "SHAPELOOM_DEADLINE=3s",
		"SHAPELOOM_INTERVAL=100ms", "SHAPELOOM_CELL_SIZE=256KiB", "SHAPELOOM_RETENTION=2s", "SHAPELOOM_SHUFFLE_PARTITIONS=4")
	count, seed := int(setting("SHAPELOOM_TEST_FAULTS", "20")), setting("SHAPELOOM_TEST_SEED", "1")
	c := &chaos{deployment: d, dice: rand.New(rand.NewPCG(seed, 0)), faults: map[string]int{}}
	for _, role := range slices.Repeat(roles, 2) {
		c.slots = append(c.slots, slot{role: role, process: d.start(role)})
	}
	stop := d.flow(500)
	first := d.awaitHead("one with rows", func(head *table.Snapshot) bool { return len(head.Segments) > 0 })
	for n := range count {
		time.Sleep(c.upTo(500 * time.Millisecond))
		// Faults come in bursts, and the index must move on after each.
		c.strike(n)
		if c.dice.IntN(3) == 0 {
			d.awaitCommit()
		}
	}
	d.awaitHead("after a split", func(head *table.Snapshot) bool { return len(head.Layout.Cells) > len(first.Layout.Cells) })
	stop()
	for _, s := range c.slots {
		s.awaitAwake()
	}
	head := d.compare()
	c.awaitCleanUp(first, head)
	for _, s := range c.slots {
		s.terminate()
	}
	t.Logf("seed %d, %d faults %v: %d records in %d commits, ending with %d cells and %d segments",
		seed, count, c.faults, head.State.Records, head.Version, len(head.Layout.Cells), len(head.Segments))
}

func (c *chaos) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.dice.Int64N(int64(limit)))
}

// strike deals the nth fault. The kinds take turns, so a short run has each.
func (c *chaos) strike(n int) {
	s := &c.slots[c.dice.IntN(len(c.slots))]
	s.awaitAwake()
	kind := []string{"kill -9", "long SIGSTOP", "SIGTERM", "short SIGSTOP"}[n%4]
	c.faults[kind]++
	switch kind {
	case "kill -9":
		s.kill()
		s.process = c.start(s.role)
	case "SIGTERM":
		s.terminate()
		s.process = c.start(s.role)
	case "short SIGSTOP":
		s.pause(c.upTo(chaosSession / 2))
	case "long SIGSTOP":
		// Long enough for a successor to commit, and at times to clean up.
		s.pause(chaosSession*3/2 + c.upTo(2*chaosSession))
	}
}

func (s *slot) pause(length time.Duration) {
	p, awake := s.process, make(chan struct{})
	s.awake = awake
	p.signal(syscall.SIGSTOP)
	time.AfterFunc(length, func() {
		p.signal(syscall.SIGCONT)
		close(awake)
	})
}

func (s *slot) awaitAwake() {
	if s.awake != nil {
		<-s.awake
	}
}

// awaitCleanUp waits for an early version to expire, with the segments that were rewritten since.
func (c *chaos) awaitCleanUp(early, head *table.Snapshot) {
	await(c.t, func() error {
		_, err := table.LoadVersion(c.t.Context(), store.NewLocal(c.index), early.Version)
		return unless(errors.Is(err, table.ErrNoVersion), "version %d has not expired: %v", early.Version, err)
	})
	await(c.t, func() error {
		_, err := os.Stat(filepath.Join(c.index, early.Segments[0].Path))
		return unless(errors.Is(err, os.ErrNotExist), "%s of version %d is still there at %d", early.Segments[0].Path, early.Version, head.Version)
	})
}
