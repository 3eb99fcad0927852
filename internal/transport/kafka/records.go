package kafka

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// recordParser reads the records of a batch in place. kgo's costs an object of
// 200 bytes for each, which is more than many a record takes to index.
type recordParser struct {
	rest []byte
	bad  bool
}

func (p *recordParser) varint() int64 {
	if len(p.rest) > 0 && p.rest[0] < 0x80 {
		b := int64(p.rest[0])
		p.rest = p.rest[1:]
		return b>>1 ^ -(b & 1)
	}
	n, width := binary.Varint(p.rest)
	if width <= 0 {
		p.rest, p.bad = nil, true
		return 0
	}
	p.rest = p.rest[width:]
	return n
}

// bytes reads bytes behind their length, which is negative for nil.
func (p *recordParser) bytes() []byte {
	n := p.varint()
	if n < 0 {
		return nil
	}
	if n > int64(len(p.rest)) {
		p.rest, p.bad = nil, true
		return nil
	}
	b := p.rest[:n:n]
	p.rest = p.rest[n:]
	return b
}

// parseRecord fills r from one record of a batch, without its length. It reuses r's headers.
func parseRecord(r *transport.Record, batch *kmsg.RecordBatch, encoded []byte) (ok bool) {
	if len(encoded) == 0 {
		return false
	}
	p := recordParser{rest: encoded[1:]} // past its attributes, of which there are none
	millis := batch.FirstTimestamp + p.varint()
	if batch.Attributes&logAppendTimeBit != 0 {
		millis = batch.MaxTimestamp
	}
	r.Timestamp, r.Epoch = time.UnixMilli(millis), batch.PartitionLeaderEpoch
	r.Offset = schemas.Offset(batch.FirstOffset + p.varint())
	r.Key = p.bytes()
	r.Value = p.bytes()
	before := r.Headers[:cap(r.Headers)]
	r.Headers = r.Headers[:0]
	for n := p.varint(); n > 0 && !p.bad; n-- {
		var h schemas.Header
		key := p.bytes()
		if i := len(r.Headers); i < len(before) && before[i].Key == string(key) {
			h.Key = before[i].Key
		} else {
			h.Key = string(key)
		}
		h.Value = p.bytes()
		r.Headers = append(r.Headers, h)
	}
	return !p.bad
}
