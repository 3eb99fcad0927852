package committer

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// metrics are the leader's view of the index. On a standby the lags and the age are 0.
type metrics struct {
	leader, version, rows, rejects, segments, cells, bytes prometheus.Gauge
	failures, upkeepFailures                               prometheus.Counter
	extras                                                 *prometheus.GaugeVec
	phases                                                 *prometheus.HistogramVec

	mu   sync.Mutex
	head *table.Snapshot
	// unindexed has the surveys that saw records which the index still lacks, oldest first.
	unindexed []observation
}

// observation is where the source ended at some moment.
type observation struct {
	at   time.Time
	held []schemas.Range
}

const maxObservations = 1024

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "shapeloom", Name: name, Help: help}
	}
	gauge := func(name, help string) prometheus.Gauge { return with.NewGauge(prometheus.GaugeOpts(opts(name, help))) }
	m := &metrics{
		leader:         gauge("leader", "1 while this committer leads."),
		version:        gauge("version", "The index's newest version."),
		rows:           gauge("rows", "Rows in the index."),
		rejects:        gauge("rejects", "Rejects stored in the index."),
		segments:       gauge("segments", "Live segments."),
		cells:          gauge("cells", "Cells in the layout."),
		bytes:          gauge("bytes", "Size of the live segments."),
		extras:         with.NewGaugeVec(prometheus.GaugeOpts(opts("missed_values", "Values in _extra: of another type than their column, or of a rare field.")), []string{"cause"}),
		failures:       with.NewCounter(prometheus.CounterOpts(opts("failed_plans_total", "Plans that failed or could not be cut."))),
		upkeepFailures: with.NewCounter(prometheus.CounterOpts(opts("failed_upkeep_total", "Clean-ups, trims and _master.grid writes that failed."))),
		phases: with.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: "shapeloom", Name: "phase_seconds", Help: "Time that plans spent in each phase.",
			Buckets: prometheus.ExponentialBuckets(0.005, 3, 11),
		}, []string{"phase"}),
	}
	locked := func(name, help string, value func() float64) {
		with.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), func() float64 {
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.head == nil {
				return 0
			}
			return value()
		})
	}
	locked("last_commit_age_seconds", "Time since the newest version.", func() float64 { return time.Since(m.head.Time).Seconds() })
	locked("lag_records", "Source offsets that the index lacks.", func() float64 {
		if len(m.unindexed) == 0 {
			return 0
		}
		return float64(m.lag(m.unindexed[len(m.unindexed)-1].held))
	})
	locked("lag_seconds", "Time since the leader first saw the oldest record that the index lacks.", func() float64 {
		if len(m.unindexed) == 0 {
			return 0
		}
		return time.Since(m.unindexed[0].at).Seconds()
	})
	return m
}

func (m *metrics) lag(held []schemas.Range) (offsets int64) {
	for p, r := range held {
		if p < len(m.head.State.Sources) {
			r.Start = m.head.State.Sources[p].End
		}
		offsets += r.Len()
	}
	return offsets
}

func (m *metrics) observe(held []schemas.Range) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unindexed = append(m.unindexed[:min(len(m.unindexed), maxObservations)], observation{time.Now(), held})
}

type totals struct{ rows, rejects int64 }

func (m *metrics) committed(head *table.Snapshot) totals {
	live, extras := manifest.Total(head.Segments), manifest.ExtrasOf(head.Segments)
	t := totals{live.Rows, manifest.Total(head.Rejects).Rows}
	var missed int64
	for _, n := range extras.Missed {
		missed += n
	}
	m.extras.WithLabelValues("type").Set(float64(missed))
	m.extras.WithLabelValues("rare").Set(float64(extras.Rare))
	m.version.Set(float64(head.Version))
	m.rows.Set(float64(t.rows))
	m.rejects.Set(float64(t.rejects))
	m.bytes.Set(float64(live.Bytes))
	m.segments.Set(float64(len(head.Segments)))
	m.cells.Set(float64(len(head.Layout.Cells)))

	m.mu.Lock()
	defer m.mu.Unlock()
	m.head = head
	for len(m.unindexed) > 0 && m.lag(m.unindexed[0].held) == 0 {
		m.unindexed = m.unindexed[1:]
	}
	return t
}

func (m *metrics) standBy() {
	m.leader.Set(0)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.head, m.unindexed = nil, nil
}
