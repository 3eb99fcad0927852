package shapeloom

import (
	"math/bits"
	"sync"
)

// readiness is true while all of a process's roles are in their groups, and
// its committer, if it leads, finds records that can be read.
type readiness struct {
	roles Role
	tell  func(bool)

	mu                sync.Mutex
	joined            map[string]bool
	unreadable, ready bool
}

func (r *readiness) join(role string, joined bool) {
	r.update(func() {
		delete(r.joined, role)
		if joined {
			r.joined[role] = true
		}
	})
}

func (r *readiness) read(readable bool) { r.update(func() { r.unreadable = !readable }) }

func (r *readiness) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	ready := len(r.joined) == bits.OnesCount8(uint8(r.roles)) && !r.unreadable
	if ready != r.ready {
		r.ready = ready
		r.tell(ready)
	}
}
