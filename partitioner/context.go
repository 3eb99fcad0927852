package partitioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// output takes what an attempt emits. It keeps none of its arguments.
type output interface {
	row(cell manifest.CellID, box schemas.Box, crs schemas.CRS, row []byte) error
	pair(key, value []byte) error
}

// Context is a Mapper's input and output for one attempt. It is not safe for
// concurrent use, but as a context.Context it is, and ends with the attempt.
type Context struct {
	context.Context
	task   *role.Task
	out    output
	mapped *protocol.Mapped
	// err is the first failure of ours. It fails the attempt even if the Mapper drops it.
	err error

	fetch   func() (kafka.Fetched, error, bool)
	fetched []*kgo.Record
	ended   bool
	record  schemas.Record
	// open is true while the Mapper has a record, and before is the counts as of its start.
	open   bool
	before struct{ rows, rejects int64 }

	decoder *decode.Decoder
	sink    shapeSink
	// placeShape is BestOverlap.Place, bound once rather than for each record.
	placeShape func(*schemas.Shape) error
	locator    *cells.Locator
	degrees    bool
	origin     schemas.Origin
	encoder    wire.RowEncoder
	rejects    wire.RowEncoder
	scratch    []byte
}

// runMapper takes a new Mapper through its life over input.
func runMapper(ctx context.Context, task *role.Task, options Options, input iter.Seq2[kafka.Fetched, error], out output) (*protocol.Mapped, error) {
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
		Context: ctx, task: task, out: out, fetch: fetch, decoder: decoder,
		mapped:  &protocol.Mapped{Counters: map[string]int64{}},
		origin:  schemas.Origin{Partition: split.Partition, Offset: split.Start},
		degrees: inDegrees(task.Plan.CRS),
	}
	c.placeShape = func(s *schemas.Shape) error { return BestOverlap{}.Place(c, s) }
	if len(task.Cells) > 0 {
		c.locator = cells.NewLocator(task.Cells)
	}
	err = c.run(options.Mapper)
	c.mapped.Fields = c.encoder.Fields()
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

// Next moves to the next record that is not a tombstone, and returns false when
// there is none or the attempt has failed.
func (c *Context) Next() bool {
	c.closeRecord()
	for c.err == nil && !c.ended {
		if len(c.fetched) == 0 {
			c.refill()
			continue
		}
		next := c.fetched[0]
		c.fetched = c.fetched[1:]
		c.mapped.Read++
		if next.Value == nil {
			c.mapped.Tombstones++
			continue
		}
		c.openRecord(next)
		return true
	}
	return false
}

func (c *Context) refill() {
	fetched, err, more := c.fetch()
	c.fetched, c.err, c.ended = fetched.Records, err, !more
	if n := len(fetched.Records); n > 0 {
		c.mapped.Last = kafka.FingerprintOf(fetched.Records[n-1])
	}
	if n := len(fetched.Records); n > 0 && fetched.Records[n-1].LeaderEpoch >= 0 {
		last := fetched.Records[n-1]
		c.mapped.Epoch = &manifest.Epoch{Leader: last.LeaderEpoch, End: schemas.Offset(last.Offset + 1)}
	}
}

func (c *Context) openRecord(r *kgo.Record) {
	headers := c.record.Headers[:0]
	for _, h := range r.Headers {
		headers = append(headers, schemas.Header(h))
	}
	c.record = schemas.Record{
		Key: r.Key, Value: r.Value, Headers: headers,
		Partition: r.Partition, Offset: schemas.Offset(r.Offset), Timestamp: r.Timestamp,
	}
	// Rows from Setup have the split's first offset, and keep their numbers.
	if c.origin.Offset != c.record.Offset {
		c.origin.Row = 0
	}
	c.origin.Key, c.origin.Offset, c.origin.Timestamp = r.Key, c.record.Offset, r.Timestamp.UnixMilli()
	c.open, c.before.rows, c.before.rejects = true, c.mapped.Rows, c.mapped.Rejects
	c.task.Progress()
}

func (c *Context) closeRecord() {
	switch {
	case !c.open:
	case c.mapped.Rows == c.before.rows && c.mapped.Rejects > c.before.rejects:
		c.mapped.Rejected++
	default:
		c.mapped.Mapped++
	}
	c.open = false
}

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
	if c.task.Plan.Settings.Pairs {
		c.mapped.Rows++
		return c.check(c.out.pair(key, value))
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
	described := func() string { return cmp.Or(r.Place, c.place()) + ": " + r.Reason }
	if c.task.Plan.Settings.Pairs {
		return c.check(fault.Permanent(errors.New(described())))
	}
	if c.mapped.Rejects++; c.mapped.Rejects == 1 {
		c.mapped.FirstReject = described()
	}
	shape := typing.RejectShape(r)
	return c.emitRow(&c.rejects, manifest.RejectCell, schemas.NoBox(), &shape)
}

func (c *Context) emitRow(encoder *wire.RowEncoder, cell manifest.CellID, box schemas.Box, s *schemas.Shape) error {
	c.scratch = encoder.Append(c.scratch[:0], s, &c.origin)
	c.origin.Row++
	return c.check(c.out.row(cell, box, s.CRS, c.scratch))
}

func (c *Context) check(err error) error {
	if c.err == nil {
		c.err = err
	}
	return c.err
}
