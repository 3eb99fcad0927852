package partitioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/engine/job"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// Context is a Mapper's input and output for one attempt. It is not safe for
// concurrent use, but as a context.Context it is, and ends with the attempt.
type Context struct {
	context.Context
	task *role.Task
	out  job.Collector
	// full reports whether the attempt has reached its limit.
	full   func() bool
	mapped *protocol.Mapped
	// err is the first failure of ours. It fails the attempt even if the Mapper drops it.
	err error

	fetch   func() (transport.Batch, error, bool)
	fetched []transport.Record
	// last is the record last read of this batch, a tombstone too, and expected is the offset after it.
	last     *transport.Record
	expected schemas.Offset
	// again says that the split is replayed.
	again  bool
	ended  bool
	record schemas.Record
	// open is true while the Mapper has a record, and before is the counts as of its start.
	open   bool
	before struct{ rows, rejects int64 }
	// continued says that the record has the offset of the one before, with which it counts as one.
	continued bool

	decoder *decode.Decoder
	sink    shapeSink
	// placeShape is BestOverlap.Place, bound once rather than for each record.
	placeShape func(*schemas.Shape) error
	origin     schemas.Origin
}

// output is where an attempt's values go.
type output interface {
	job.Shuffle
	full() bool
}

// runMapper takes a new Mapper through its life over input.
func runMapper(ctx context.Context, task *role.Task, options Options, input iter.Seq2[transport.Batch, error], out output) (*protocol.Mapped, error) {
	settings, split := &task.Plan.Settings, task.Splits[task.Index]
	if err := options.Check(*settings); err != nil {
		return nil, err
	}
	decoder, err := decode.New(settings.Format, decode.Options{Registry: options.registry(settings), Topic: task.Plan.Source.Name})
	if err != nil {
		return nil, fault.Permanent(err)
	}
	fetch, stop := iter.Pull2(input)
	defer stop()
	c := &Context{
		Context: ctx, task: task, full: out.full, fetch: fetch, decoder: decoder, expected: split.Start, again: split.Again,
		mapped: &protocol.Mapped{Counters: map[string]int64{}},
		origin: schemas.Origin{Partition: split.Partition, Offset: split.Start},
	}
	c.out = options.Job.Collector(job.Attempt{Order: task.Order, Shuffle: out, Origin: &c.origin, Place: c.shapePlace, FromFile: c.fromFile})
	c.placeShape = func(s *schemas.Shape) error { return BestOverlap{}.Place(c, s) }
	err = c.run(options.Mapper)
	c.finish()
	if c.err != nil {
		return nil, c.err
	}
	if err != nil {
		return nil, fault.Permanentf("Mapper %s: %w", c.mapped.Mapper, err)
	}
	return c.mapped, nil
}

func (c *Context) run(newMapper func() Mapper) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", c.place(), err)
		}
	}()
	var mapper Mapper = BestOverlap{}
	if newMapper != nil {
		mapper = newMapper()
		c.mapped.Mapper = nameOf(mapper)
	}
	if runner, ok := mapper.(Runner); ok {
		err = runner.Run(c)
	} else {
		err = Lifecycle(c, mapper)
	}
	if err == nil && c.Next() {
		err = errors.New("its Run returned before this record")
	}
	return err
}

// place says which record the Mapper is at.
func (c *Context) place() string {
	split := c.Split()
	if !c.open {
		return fmt.Sprintf("topic %s, partition %d, before or after offsets %v", c.task.Plan.Source.Name, split.Partition, split.Range)
	}
	place := fmt.Sprintf("topic %s, partition %d, offset %d", c.task.Plan.Source.Name, split.Partition, c.record.Offset)
	if file := c.record.Header(decode.PlaceHeader); file != nil {
		place += fmt.Sprintf(" (%s)", file)
	}
	return place
}

// shapePlace is the file and line of the shape that the Mapper is at, or else its record.
func (c *Context) shapePlace() string { return cmp.Or(c.decoder.Place(), c.place()) }

func (c *Context) fromFile() bool { return c.record.Header(decode.PlaceHeader) != nil }

// Record returns the record that Next moved to. It is valid until the next call of Next.
func (c *Context) Record() *schemas.Record { return &c.record }

// Split returns the attempt's partition and range.
func (c *Context) Split() schemas.Split { return c.task.Splits[c.task.Index] }

// Sampling reports whether this run only samples the split, to plan the layout.
func (c *Context) Sampling() bool { return c.task.Phase == protocol.Sampling }

// Config returns a value of the index's configuration, or "".
func (c *Context) Config(name string) string { return c.task.Plan.Settings.Config[name] }

// Count adds to a counter.
func (c *Context) Count(name string, n int64) { c.mapped.Counters[name] += n }

// Emit outputs a pair, and keeps neither slice. In a job with a Reducer the pair
// goes to that. In an index it goes on to BestOverlap, in place of the record.
func (c *Context) Emit(key, value []byte) error {
	sent, err := c.out.Pair(key, value)
	if sent {
		c.mapped.Rows++
		return c.check(err)
	}
	record, sourceKey := c.record, c.origin.Key
	record.Key, record.Value, c.origin.Key = key, value, key
	defer func() { c.origin.Key = sourceKey }()
	return BestOverlap{}.Map(c, &record)
}

// Reject stores input that cannot be read, and lets the attempt go on. A job with
// a Reducer has nowhere to store it, and fails.
func (c *Context) Reject(r schemas.Reject) error {
	if r.Place == "" {
		r.Place = string(c.record.Header(decode.PlaceHeader))
	}
	c.mapped.Rejects++
	if c.mapped.Rejects == 1 {
		c.mapped.FirstReject = fmt.Sprintf("%s: %.1000s", cmp.Or(r.Place, c.place()), r.Reason)
	}
	err := c.out.Reject(r)
	c.origin.Row++
	return c.check(err)
}

func (c *Context) check(err error) error {
	if c.err == nil {
		c.err = err
	}
	return c.err
}
