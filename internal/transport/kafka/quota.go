package kafka

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
)

// minQuotaFetch is the least that a throttled client asks for.
const minQuotaFetch = 16 << 10

// quota is what a client has learned of the brokers' quotas.
type quota struct {
	mu sync.Mutex
	// until is when the last throttle ends.
	until time.Time
	// limit caps a fetch, unless it is 0.
	limit int32
	// paused counts the seconds that brokers asked to wait.
	paused prometheus.Counter
}

func newQuota(client string) *quota {
	return &quota{paused: prometheus.NewCounter(prometheus.CounterOpts{
		Name: "shapeloom_kafka_throttled_seconds_total", Help: "Time that the brokers' quotas asked the client to wait.",
		ConstLabels: prometheus.Labels{"client": client},
	})}
}

// OnBrokerThrottle implements kgo.HookBrokerThrottle.
func (q *quota) OnBrokerThrottle(_ kgo.BrokerMetadata, pause time.Duration, _ bool) {
	q.paused.Add(pause.Seconds())
	q.extend(pause)
}

func (q *quota) extend(pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if until := time.Now().Add(pause); until.After(q.until) {
		q.until = until
	}
}

// ShareThrottle has the client count as throttled, since one that it waits for is. It lasts
// a minute: the other cannot say how long its next pause will be until that is over.
func (c *Client) ShareThrottle() { c.quota.extend(time.Minute) }

// Throttled reports whether a quota is holding the client back, or did a moment ago.
func (c *Client) Throttled() bool {
	c.quota.mu.Lock()
	defer c.quota.mu.Unlock()
	return time.Since(c.quota.until) < 3*time.Second // longer than a retry's backoff
}

func (q *quota) fetchBytes(wanted int32) int32 {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.limit == 0 {
		return wanted
	}
	return min(wanted, q.limit)
}

// fetched adapts the size of fetches. Kafka refuses a whole response that would exceed
// the quota, so a large one may never fit beside the others of the same user.
func (q *quota) fetched(asked int32, got int, throttled bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case throttled && got == 0:
		q.limit = max(asked/4, minQuotaFetch)
	case got > 0:
		q.limit = min(q.limit+q.limit/4, defaultFetchBytes)
	}
}
