package input

import (
	"io"
	"sync"
)

// meter reports the bytes of input read so far. It is safe for concurrent use.
type meter struct {
	mu     sync.Mutex
	report func(done, total int64)
	// goal is what done will be at the end of this source, or -1 if that is unknown.
	done, goal, total int64
}

func newMeter(sources []source, report func(done, total int64)) *meter {
	m := &meter{report: report}
	for _, s := range sources {
		if s.size < 0 {
			return &meter{report: report}
		}
		m.total += s.size
	}
	return m
}

func (m *meter) begin(s source) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.goal = m.done + s.size
	if s.size < 0 {
		m.goal = -1
	}
}

func (m *meter) add(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += n
	if m.goal >= 0 {
		m.done = min(m.done, m.goal)
	}
	if m.report != nil {
		m.report(m.done, m.total)
	}
}

// end accounts for what a reader had no need to read.
func (m *meter) end() { m.add(max(m.goal, 0)) }

type meteredReader struct {
	io.Reader
	meter *meter
}

func (r meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.meter.add(int64(n))
	return n, err
}
