// Package shapeloom turns shapes into indexed GeoParquet, exactly once, through Kafka:
//
//	producer -> source topic -> partitioner -> shuffle topic -> reducer -> committer
//
// It wires those roles into [Build] for files, [Run] for a topic that keeps
// growing, and [Replay] for a range of one. Package index reads the result.
package shapeloom

import (
	"cmp"
	"io"
	"log/slog"
	"runtime"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

// Defaults of the options.
const (
	DefaultCellSize          = 64 << 20
	DefaultInterval          = 10 * time.Second
	DefaultPlanSize          = 1 << 30
	DefaultShufflePartitions = 16
	DefaultSessionTimeout    = 10 * time.Second
	DefaultDeadline          = 30 * time.Second
)

// MinCellSize is the least cell size: below it a segment is mostly footer.
const MinCellSize = 16 << 10

// Role is a set of the roles that a process plays.
type Role uint8

// The roles of a deployment.
const (
	Committer Role = 1 << iota
	Partitioner
	Reducer
)

// Options configure Build, Run, Replay and MapReduce. A field's tag names the calls
// that use it, unless all do. To set it for another call is an error.
type Options struct {
	// Index is a folder or s3://bucket/prefix.
	Index string `for:"Build Run Replay"`
	// Brokers are Kafka's addresses. Build needs none.
	Brokers []string
	// Kafka carries TLS and SASL.
	Kafka []kgo.Opt

	// The index's settings. They are stored when it is created; after that, each
	// may be left out, and otherwise must agree. Replay may change Format,
	// Registry, CRS, Types and Config.

	// Topic is the source topic.
	Topic string `for:"Run Replay"`
	// Format says how to read its records. The default is GeoJSON.
	Format schemas.Format
	// Registry is the Schema Registry's URL. Credentials in it are not stored.
	Registry string
	// Unset names options of the stored Format to go back to their defaults, as their
	// flags do: "geometry", say.
	Unset []string `for:"Run Replay"`
	// Types gives fields a column of that type, whatever their values. Null takes a stored one back.
	Types map[string]schemas.Kind `for:"Build Run Replay"`
	// CRS defaults to what most shapes declare or suggest.
	CRS schemas.CRS `for:"Build Run Replay"`
	// CellSize is the bytes of uncompressed rows that a cell should hold.
	CellSize int64 `for:"Build Run Replay"`
	// Layout is grid, str or rsgrove.
	Layout string `for:"Build Run Replay"`
	// Cells is a SpatialHadoop master file whose cells are used in place of a layout.
	Cells string `for:"Build Run Replay"`
	// Config is for the Mapper to read.
	Config map[string]string

	// Mapper makes the Mapper of each attempt. The default is partitioner.BestOverlap.
	Mapper func() partitioner.Mapper

	// Input and Stdin say how Build reads files.
	Input producer.Input `for:"Build MapReduce"`
	Stdin io.Reader      `for:"Build MapReduce"`
	// Overwrite lets Build replace an index.
	Overwrite bool `for:"Build"`

	// Roles are those that Run plays. The default is all three.
	Roles Role `for:"Run"`
	// From is where a replay or a new index starts; the latter defaults to earliest.
	From schemas.Position `for:"Run Replay"`
	// To is where a replay ends: by default where the index does, or latest for a new one.
	To schemas.Position `for:"Replay"`
	// UntilCaughtUp ends Run once the index has all that the topic held at the start.
	UntilCaughtUp bool `for:"Run"`
	// SkipLost goes on, and records the gap, where retention has overtaken the index.
	SkipLost bool `for:"Run"`
	// AllowRejects lets Replay turn many rows into rejects.
	AllowRejects bool `for:"Replay"`
	// AllowCompacted lets Replay delete rows whose records the topic no longer has.
	AllowCompacted bool `for:"Replay"`

	// Interval is the time between commits while there is no backlog.
	Interval time.Duration `for:"Run"`
	// Retention is how long a replaced version stays readable: an hour, or what a
	// committer was last given, since it is stored with the index.
	Retention time.Duration `for:"Run Replay"`
	// PlanSize caps the bytes of rows that one commit of a deployment takes on.
	PlanSize int64 `for:"Run Replay"`
	// ShufflePartitions bounds how many reducers can share the work. It must agree
	// with the shuffle topic, if that exists.
	ShufflePartitions int32 `for:"Run Replay"`
	// SessionTimeout is how long a silent process keeps its partitions.
	SessionTimeout time.Duration
	// Deadline is how long a plan may go without progress before another replaces it.
	Deadline time.Duration
	// Memory is the process's budget in bytes. The default is DefaultMemory.
	Memory int64

	// Log defaults to silence.
	Log *slog.Logger
	// Metrics, if set, takes the shapeloom_* metrics.
	Metrics prometheus.Registerer
	// Progress hears how far each step is: "read", in bytes, and then the phases, in tasks.
	Progress func(step string, done, total int64)
	// Ready hears whether every role of the process is in its consumer group, and
	// records are not all being rejected.
	Ready func(bool)
}

// DefaultMemory is three quarters of the container's limit or, with none, 224 MiB a core.
func DefaultMemory() int64 {
	if limit, err := memlimit.FromCgroup(); err == nil {
		return int64(limit / 4 * 3)
	}
	return int64(max(2, runtime.GOMAXPROCS(0))) * 224 << 20
}

// withDefaults fills in all but those whose absence means "as the index has it".
func (o Options) withDefaults() Options {
	o.Roles = cmp.Or(o.Roles, Committer|Partitioner|Reducer)
	o.Interval = cmp.Or(o.Interval, DefaultInterval)
	o.SessionTimeout = cmp.Or(o.SessionTimeout, DefaultSessionTimeout)
	o.Deadline = cmp.Or(o.Deadline, DefaultDeadline)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Memory == 0 {
		o.Memory = DefaultMemory()
	}
	if o.Progress == nil {
		o.Progress = func(string, int64, int64) {}
	}
	if o.Ready == nil {
		o.Ready = func(bool) {}
	}
	return o
}
