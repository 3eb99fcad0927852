// Package protocol defines what the roles say to each other: orders, reports, and
// the names of the topics and groups that carry them. It does no I/O.
package protocol

import (
	"hash/fnv"

	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// Phase is a step of a plan.
type Phase string

// The phases, in order. Only a plan that has no layout yet starts with Sampling.
const (
	Idle     Phase = "idle"
	Sampling Phase = "sample"
	Mapping  Phase = "map"
	Reducing Phase = "reduce"
)

// Topic is one incarnation of a Kafka topic.
type Topic struct {
	Name       string `json:"name"`
	ID         string `json:"id"`
	Partitions int32  `json:"partitions"`
}

// Plan is one unit of work. It commits as version Base+1 or not at all.
type Plan struct {
	ID       string            `json:"id"`
	Base     schemas.Version   `json:"base"`
	Settings manifest.Settings `json:"settings"`
	Source   Topic             `json:"source"`
	Shuffle  Topic             `json:"shuffle"`
	CRS      schemas.CRS       `json:"crs,omitempty"`
	// StoredCRS is that of the stored rows, if the plan changes it.
	StoredCRS schemas.CRS `json:"storedCrs,omitempty"`
	// Replayed are the ranges whose stored rows this plan replaces.
	Replayed manifest.Ranges `json:"replayed,omitempty"`
}

// Order is the committer's word on what to do now. The last one on the control
// topic replaces all before it.
type Order struct {
	Phase Phase `json:"phase"`
	Plan  Plan  `json:"plan,omitzero"`

	// Indexed is, when idle, where the index ends in each source partition.
	Indexed []schemas.Offset `json:"indexed,omitempty"`

	// Splits are the tasks of sampling and mapping.
	Splits []schemas.Split `json:"splits,omitempty"`
	// Limits, if set, has the weight at which an attempt at each split stops short.
	Limits []int64         `json:"limits,omitempty"`
	Cells  []manifest.Cell `json:"cells,omitempty"`

	// Reductions are the tasks of reducing.
	Reductions []Reduction `json:"reductions,omitempty"`
	// Unread has, by source partition, what a replay could not read again.
	Unread map[int32]Unread `json:"unread,omitempty"`
	// Accepted has the field names of each accepted attempt, by its id.
	Accepted map[string][]string `json:"accepted,omitempty"`
	Columns  typing.Columns      `json:"columns,omitempty"`
}

// Tasks returns, for each task of the order, the partition whose owner does it.
func (o *Order) Tasks() []int32 {
	var partitions []int32
	for _, s := range o.Splits {
		partitions = append(partitions, s.Partition)
	}
	for _, r := range o.Reductions {
		partitions = append(partitions, r.Partition)
	}
	return partitions
}

// Reduction is the work of one shuffle partition.
type Reduction struct {
	Partition int32 `json:"partition"`
	// Range spans what the accepted attempts wrote.
	schemas.Range
	Rewrites []Rewrite `json:"rewrites,omitempty"`
}

// Rewrite has a reducer merge stored segments of a cell with the cell's new rows.
type Rewrite struct {
	Cell     manifest.Cell      `json:"cell"`
	Segments []manifest.Segment `json:"segments,omitempty"`
	// Into, if set, has the reducer divide the cell, with these ids for its parts.
	Into []manifest.CellID `json:"into,omitempty"`
}

// Report is a worker's word on one task. With no outcome set it only says that
// the task is making progress.
type Report struct {
	Plan  string `json:"plan"`
	Phase Phase  `json:"phase"`
	Task  int    `json:"task"`

	Sampled *Sampled `json:"sampled,omitempty"`
	Mapped  *Mapped  `json:"mapped,omitempty"`
	Sealed  *Sealed  `json:"sealed,omitempty"`
	Failed  *Failed  `json:"failed,omitempty"`
}

// Done reports whether r ends its task.
func (r *Report) Done() bool {
	return r.Sampled != nil || r.Mapped != nil || r.Sealed != nil || r.Failed != nil
}

// Sampled is what probes of a split found, scaled up to the whole split.
type Sampled struct {
	Samples cells.Samples `json:"samples,omitempty"`
	Weight  int64         `json:"weight"`
}

// Mapped is the outcome of one attempt.
type Mapped struct {
	Attempt string `json:"attempt"`
	// Mapper is the Mapper's Go type, unless it is the stock one.
	Mapper string `json:"mapper,omitempty"`

	// Read is the sum of Mapped, Rejected and Tombstones. A record counts as
	// rejected if it gave rejects and no row.
	Read       int64 `json:"read"`
	Mapped     int64 `json:"mapped"`
	Rejected   int64 `json:"rejected"`
	Tombstones int64 `json:"tombstones"`

	Rows    int64 `json:"rows"`
	Rejects int64 `json:"rejects"`
	// Shapes counts those that were read and not refused, though a Mapper may have dropped them.
	Shapes int64 `json:"shapes"`
	// FirstReject has the place and reason of the first reject.
	FirstReject string `json:"firstReject,omitempty"`

	Counters map[string]int64 `json:"counters,omitempty"`
	Census   typing.Census    `json:"census"`
	// Stopped is set if the attempt reached its limit. It is the first offset left unread.
	Stopped *schemas.Offset `json:"stopped,omitempty"`
	// Unread is set for a split that is replayed.
	Unread Unread `json:"unread,omitzero"`
	// Shuffled is what the attempt wrote to each shuffle partition.
	Shuffled map[int32]Shuffled `json:"shuffled,omitempty"`
	// Weights is what it wrote for each cell.
	Weights map[manifest.CellID]int64 `json:"weights,omitempty"`
	Epoch   *manifest.Epoch           `json:"epoch,omitempty"`
	Last    manifest.Fingerprint      `json:"last,omitzero"`
}

// Shuffled is one attempt's output in one shuffle partition.
type Shuffled struct {
	schemas.Range
	Values int64 `json:"values"`
}

// Sealed says that a reduction's segments are durable.
type Sealed struct {
	// Values counts the rows, rejects or pairs taken from the shuffle.
	Values int64 `json:"values"`
	// Absent and Rejected count the replaced rows whose records are in the order's Unread.
	Absent   int64 `json:"absent,omitzero"`
	Rejected int64 `json:"rejected,omitzero"`
	// Rederived counts the replaced rows of the table, as opposed to rejects.
	Rederived int64 `json:"rederived,omitzero"`
	// Dropped counts what was read and not written, such as the stored rows that a replay replaces.
	Dropped  int64              `json:"dropped,omitempty"`
	Segments []manifest.Segment `json:"segments,omitempty"`
	// Parts has the cells that replace each divided cell.
	Parts map[manifest.CellID][]manifest.Cell `json:"parts,omitempty"`
}

// Failed says why a task gave up.
type Failed struct {
	Error string `json:"error"`
	// Permanent marks a cause that waiting will not cure.
	Permanent bool `json:"permanent,omitempty"`
}

// KeyPartition returns the shuffle partition, out of n, of a key that is not a cell.
func KeyPartition(key []byte, n int32) int32 {
	hash := fnv.New32a()
	hash.Write(key)
	return int32(hash.Sum32() % uint32(n))
}
