package partitioner

import (
	"bytes"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// Next moves to the next record that is not a tombstone, and returns false when
// there is none or the attempt has failed.
func (c *Context) Next() bool {
	c.closeRecord()
	for c.err == nil && !c.ended {
		if len(c.fetched) == 0 {
			c.refill()
			continue
		}
		next := &c.fetched[0]
		c.continued = next.Offset < c.expected
		if c.continued {
			c.fetched = c.fetched[1:]
			c.openRecord(next)
			return true
		}
		if c.mapped.Read > 0 && c.full() {
			c.mapped.Stopped, c.ended = new(next.Offset), true
			break
		}
		c.skipTo(next.Offset)
		c.fetched, c.last = c.fetched[1:], next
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
	c.markLast()
	// Rows from Cleanup have the last record's key, which must outlast its batch.
	c.origin.Key, c.record.Key, c.record.Value, c.record.Headers = bytes.Clone(c.origin.Key), nil, nil, nil
	fetched, err, more := c.fetch()
	c.fetched, c.err, c.ended = fetched.Records, err, !more
}

// skipTo notes, for a replay, the offsets up to end that hold no record.
func (c *Context) skipTo(end schemas.Offset) {
	if c.again {
		c.mapped.Unread.Absent.Add(schemas.Range{Start: c.expected, End: end})
	}
	c.expected = end + 1
}

// markLast notes the last record read, by which a truncated or recreated topic is known.
func (c *Context) markLast() {
	if c.last == nil {
		return
	}
	c.mapped.Last = c.last.Fingerprint()
	if c.last.Epoch >= 0 {
		c.mapped.Epoch = &manifest.Epoch{Leader: c.last.Epoch, End: c.expected}
	}
	c.last = nil
}

// finish completes the attempt's report.
func (c *Context) finish() {
	c.markLast()
	c.skipTo(c.Split().End)
	c.mapped.Census = c.out.Census()
}

func (c *Context) openRecord(r *transport.Record) {
	c.record = r.Record
	c.record.Partition = c.origin.Partition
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
	case !c.open, c.continued:
	case c.mapped.Rows == c.before.rows && c.mapped.Rejects > c.before.rejects:
		c.mapped.Rejected++
		if c.again {
			c.mapped.Unread.Rejected.Add(schemas.Range{Start: c.record.Offset, End: c.record.Offset + 1})
		}
	default:
		c.mapped.Mapped++
	}
	c.open = false
}
