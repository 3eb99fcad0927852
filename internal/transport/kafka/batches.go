package kafka

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// The layout of a record batch. The message sets of Kafka before 0.11 agree up to the magic byte.
const (
	lengthAt  = 8
	lengthEnd = 12
	magicAt   = 16
	crcEnd    = 21

	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

const (
	// recordOverhead is about what a record takes beside its bytes.
	recordOverhead = 128
	// partBytes is how much of a compressed batch is decompressed at a time.
	partBytes = 64 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batches is what is left of one fetch response. It is decoded a part at a time,
// since a few compressed megabytes may hold gigabytes of records.
type batches struct {
	// raw keeps aborted records and transaction markers.
	raw bool

	// Offsets before next have been handed out.
	next schemas.Offset
	rest []byte
	// aborted has the aborted transactions whose markers are still to come, oldest first.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction

	// open is the batch that has been read in part. Its NumRecords counts those that are
	// left, and its Records has what has been decompressed of them.
	open   kmsg.RecordBatch
	stream *inflater
	// legacy has the records that are left of an old message set.
	legacy []*kgo.Record
}

func (b *batches) reset(from schemas.Offset, response *kmsg.FetchResponseTopicPartition) {
	*b = batches{raw: b.raw, next: from, rest: response.RecordBatches, aborted: response.AbortedTransactions}
	// Redpanda does not sort them.
	slices.SortFunc(b.aborted, func(x, y kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(x.FirstOffset, y.FirstOffset)
	})
}

// take decodes a start of span, until that has cost about budget bytes of the arena.
// The result is empty if the response holds nothing of the span.
func (b *batches) take(span schemas.Range, budget int, into *arena) (_ transport.Batch, err error) {
	if span.Start < b.next {
		b.reset(span.Start, &kmsg.FetchResponseTopicPartition{})
	}
	b.next = span.Start
	into.reset()
	for more := true; more && err == nil && b.next < span.End && (into.spent < budget || b.next == span.Start); {
		switch {
		case b.open.NumRecords > 0:
			err = b.nextRecord(span.End, into)
		case len(b.legacy) > 0:
			b.nextLegacy(span.End, into)
		case b.firstSize() > 0:
			err = b.nextBatch()
		default:
			more = false
		}
		if len(into.records) == 0 {
			b.leave(into) // or skipping to the span would fill the arena
		}
	}
	if b.stream != nil {
		b.open.Records = bytes.Clone(b.open.Records)
	}
	b.next = min(b.next, span.End)
	return transport.Batch{Start: span.Start, End: b.next, Records: into.records}, err
}

// leave empties an arena that has no records, once it is of some size.
func (b *batches) leave(a *arena) {
	if a.spent > 4*partBytes && len(b.open.Records) < partBytes/2 {
		b.open.Records = bytes.Clone(b.open.Records)
		a.reset()
	}
}

// nextRecord reads one record of the open batch, unless it lies at end or beyond.
func (b *batches) nextRecord(end schemas.Offset, into *arena) error {
	length, width := binary.Varint(b.open.Records)
	if width == 0 || width > 0 && length > int64(len(b.open.Records)-width) {
		return b.inflateMore(into)
	}
	record := into.add()
	if width < 0 || length < 0 || !parseRecord(record, &b.open, b.open.Records[width:][:length]) {
		return b.damaged(errors.New("a record cannot be read"))
	}
	offset := record.Offset
	if offset < b.next || offset >= end {
		into.records = into.records[:len(into.records)-1]
	}
	if offset >= end {
		b.next = end
		return nil
	}
	b.open.Records, b.next = b.open.Records[width+int(length):], max(b.next, offset+1)
	b.open.NumRecords--
	if b.open.NumRecords == 0 {
		b.closeBatch()
	}
	return nil
}

// closeBatch moves to the batch's end, which compaction may have left past its last record.
func (b *batches) closeBatch() {
	if b.stream != nil {
		b.stream.close()
	}
	b.next, b.open, b.stream = max(b.next, endOf(&b.open)), kmsg.RecordBatch{}, nil
}

// inflateMore doubles what it has of a record, rather than trust the length that it claims.
func (b *batches) inflateMore(into *arena) error {
	if b.stream == nil {
		return b.damaged(io.ErrUnexpectedEOF)
	}
	have := len(b.open.Records)
	part := into.allocate(have + max(have, partBytes))
	copy(part, b.open.Records)
	n, err := io.ReadFull(b.stream, part[have:])
	into.shrink(len(part) - have - n)
	b.open.Records = part[:have+n]
	if n == 0 || err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return b.damaged(err)
	}
	return nil
}

func (b *batches) damaged(cause error) error {
	return fmt.Errorf("the batch at offset %d is damaged: %w", b.open.FirstOffset, cause)
}

// firstSize returns the size of the first batch in rest, or 0 if the broker has cut it off.
func (b *batches) firstSize() int {
	if len(b.rest) <= magicAt {
		return 0
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(b.rest[lengthAt:]))
	if size <= magicAt || size > int64(len(b.rest)) {
		return 0
	}
	return int(size)
}

// nextBatch opens the next batch, or passes over it.
func (b *batches) nextBatch() (err error) {
	encoded := b.rest[:b.firstSize()]
	b.rest = b.rest[len(encoded):]
	if encoded[magicAt] != 2 {
		parsed, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: int64(b.next)},
			&kmsg.FetchResponseTopicPartition{RecordBatches: encoded}, decompressor, nil)
		b.legacy = parsed.Records
		return parsed.Err
	}
	batch := &b.open
	if batch.ReadFrom(encoded) != nil || int32(crc32.Checksum(encoded[crcEnd:], castagnoli)) != batch.CRC || batch.NumRecords < 0 {
		return b.damaged(errors.New("its checksum or its header is wrong"))
	}
	switch codec := kgo.CompressionCodecType(batch.Attributes & codecBits); {
	case !b.raw && b.uncommitted(batch), endOf(batch) <= b.next, batch.NumRecords == 0:
		b.closeBatch()
	case codec != kgo.CodecNone:
		b.stream, err = inflate(codec, batch.Records)
		batch.Records = nil
	}
	if err != nil {
		return b.damaged(err)
	}
	return nil
}

func (b *batches) nextLegacy(end schemas.Offset, into *arena) {
	r := b.legacy[0]
	offset := schemas.Offset(r.Offset)
	if offset >= end {
		b.next = end
		return
	}
	if offset >= b.next {
		*into.add() = transport.Record{Key: r.Key, Value: r.Value, Offset: offset, Timestamp: r.Timestamp, Epoch: -1}
	}
	b.legacy, b.next = b.legacy[1:], max(b.next, offset+1)
}

// uncommitted reports whether a batch is a marker or part of an aborted transaction.
// It must see every batch in order, since a producer's marker ends its transaction.
func (b *batches) uncommitted(batch *kmsg.RecordBatch) bool {
	if batch.Attributes&(transactionalBit|controlBit) == 0 {
		return false
	}
	i := slices.IndexFunc(b.aborted, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == batch.ProducerID && t.FirstOffset <= batch.FirstOffset
	})
	if batch.Attributes&controlBit == 0 {
		return i >= 0
	}
	if i >= 0 && isAbortMarker(batch) {
		b.aborted = slices.Delete(b.aborted, i, i+1)
	}
	return true
}

func endOf(batch *kmsg.RecordBatch) schemas.Offset {
	return schemas.Offset(batch.FirstOffset) + schemas.Offset(batch.LastOffsetDelta) + 1
}

func isAbortMarker(batch *kmsg.RecordBatch) bool {
	var record kmsg.Record
	var key kmsg.ControlRecordKey
	return record.ReadFrom(batch.Records) == nil && key.ReadFrom(record.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort
}
