package kafka

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/schemas"
)

// The layout of a record batch. The message sets of Kafka before 0.11 agree up to the magic byte.
const (
	lengthAt  = 8
	lengthEnd = 12
	magicAt   = 16
	crcEnd    = 21

	codecBits        = 0x07
	transactionalBit = 0x10
	controlBit       = 0x20
)

// recordOverhead is about what a kgo.Record takes beside its bytes.
const recordOverhead = 200

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batches is what is left of one fetch response. It is decoded a part at a time,
// since a few compressed megabytes may hold gigabytes of records.
type batches struct {
	topic     string
	partition int32
	// raw keeps aborted records and transaction markers.
	raw bool

	// Offsets before taken have been handed out, and those before next decoded.
	taken, next schemas.Offset
	// decoded has the records in between.
	decoded []*kgo.Record
	rest    []byte
	// aborted has the aborted transactions whose markers are still to come, oldest first.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// open is the compressed batch that has been decoded in part, if any.
	open *compressedBatch
}

func (b *batches) reset(from schemas.Offset, response *kmsg.FetchResponseTopicPartition) {
	b.taken, b.next, b.decoded, b.open = from, from, nil, nil
	b.rest, b.aborted = response.RecordBatches, response.AbortedTransactions
	// Redpanda does not sort them.
	slices.SortFunc(b.aborted, func(x, y kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(x.FirstOffset, y.FirstOffset)
	})
}

// take decodes a start of span, until that has cost about budget bytes of new memory.
// The result is empty if the response holds nothing of the span.
func (b *batches) take(span schemas.Range, budget int) (Fetched, error) {
	if span.Start < b.taken {
		b.reset(span.Start, &kmsg.FetchResponseTopicPartition{})
	}
	b.next = max(b.next, span.Start)
	_, records := cutAt(b.decoded, span.Start)
	for budget > 0 && b.next < span.End && b.more() {
		some, decompressed, err := b.step()
		if err != nil {
			return Fetched{}, err
		}
		if len(some) > 0 {
			records = append(records, some...)
			budget -= decompressed + len(some)*recordOverhead
		}
	}
	b.taken = min(b.next, span.End)
	records, later := cutAt(records, b.taken)
	b.decoded = append([]*kgo.Record(nil), later...) // a copy, which pins no others
	return Fetched{schemas.Range{Start: span.Start, End: b.taken}, records}, nil
}

func cutAt(records []*kgo.Record, offset schemas.Offset) (before, from []*kgo.Record) {
	i, _ := slices.BinarySearchFunc(records, int64(offset), func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return records[:i], records[i:]
}

func (b *batches) more() bool { return b.open != nil || b.firstSize() > 0 }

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

// step decodes one batch, or one part of a compressed batch.
func (b *batches) step() (records []*kgo.Record, decompressed int, err error) {
	if b.open != nil {
		return b.nextPart()
	}
	encoded := b.rest[:b.firstSize()]
	b.rest = b.rest[len(encoded):]
	if encoded[magicAt] != 2 {
		records, err = b.parse(encoded, 0)
		for _, r := range records {
			decompressed += len(r.Key) + len(r.Value)
		}
		return records, decompressed, err
	}
	var batch kmsg.RecordBatch
	if batch.ReadFrom(encoded) != nil || int32(crc32.Checksum(encoded[crcEnd:], castagnoli)) != batch.CRC {
		return nil, 0, fmt.Errorf("the batch at offset %d is damaged: its checksum is wrong", batch.FirstOffset)
	}
	end := endOf(&batch)
	switch {
	case !b.raw && b.uncommitted(&batch), end <= b.next, batch.NumRecords == 0:
		b.next = max(b.next, end)
	case batch.Attributes&codecBits == 0, batch.NumRecords < 0: // which kgo refuses
		records, err = b.parse(encoded, end)
	default:
		b.open, err = openCompressed(batch)
	}
	return records, 0, err
}

func (b *batches) nextPart() (records []*kgo.Record, decompressed int, err error) {
	part, end, last, err := b.open.next()
	if err != nil {
		return nil, 0, err
	}
	if last {
		b.open = nil
	}
	records, err = b.parse(part, end)
	return records, len(part), err
}

// parse returns a batch's records from next on, and moves next past the batch, whose end is given.
// An old message set has none, and its checksum is still to be checked.
func (b *batches) parse(encoded []byte, end schemas.Offset) ([]*kgo.Record, error) {
	parsed, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: int64(b.next), Topic: b.topic, Partition: b.partition, KeepControlRecords: b.raw, DisableCRCValidation: end > 0,
	}, &kmsg.FetchResponseTopicPartition{RecordBatches: encoded}, decompressor, nil)
	b.next = schemas.Offset(next)
	// kgo stops in silence at a record that it cannot read, and the next batch would hide the gap.
	if parsed.Err == nil && b.next < end {
		return nil, fmt.Errorf("the batch that holds offset %d is damaged: a record cannot be read", b.next)
	}
	return parsed.Records, parsed.Err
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
