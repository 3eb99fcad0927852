// Package transport is what workers need of the world: a source of splits, and a
// shuffle. Package kafka has both in topics, and package local in one process.
package transport

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/schemas"
)

// Source holds the records that plans are cut from.
type Source interface {
	// Reader returns a reader of one partition, for one goroutine.
	Reader(topic protocol.Topic, partition int32) Reader
}

// Reader reads ranges of one partition. A Batch is valid until the next is asked for.
type Reader interface {
	// Read yields all of span, in order. It ends without an error only if every offset was accounted for.
	Read(ctx context.Context, span schemas.Range) iter.Seq2[Batch, error]
	// Fetch returns, for a sample, a start of span that is not empty and holds about limit bytes.
	Fetch(ctx context.Context, span schemas.Range, limit int32) (Batch, error)
}

// Batch is the committed records among some consecutive offsets. In a build, one offset may
// hold several records, which may come before the Batch whose range has that offset.
type Batch struct {
	schemas.Range
	Records []Record
}

// Record is a source record.
type Record struct {
	schemas.Record
	// Epoch is that of the leader that took it, or negative if there is none.
	Epoch int32
}

// Shuffle carries blocks from attempts to reducers.
type Shuffle interface {
	// Sender returns an attempt's way in, for one goroutine.
	Sender(topic protocol.Topic, attempt string) Sender
	// Receive yields, once each and in the order sent, the blocks in a span of a
	// partition that the accepted attempts sent. They are the caller's to keep.
	Receive(ctx context.Context, topic protocol.Topic, partition int32, span schemas.Range, accepted func(attempt string) bool) iter.Seq2[Block, error]
}

// Sender takes one attempt's blocks.
type Sender interface {
	// Send takes over key and values, and passes values to wire.Release when done with it.
	Send(ctx context.Context, partition int32, key, values []byte) error
	// Flush waits until every block can be received, and returns the spans that hold them.
	Flush(ctx context.Context) (manifest.Ranges, error)
}

// Block is framed values of one key.
type Block struct {
	Attempt     string
	Key, Values []byte
}

// Fingerprint returns the record's fingerprint, which is stored and so must not change.
func (r *Record) Fingerprint() manifest.Fingerprint {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	sum := crc32.Checksum(binary.BigEndian.AppendUint64(nil, uint64(r.Timestamp.UnixMilli())), castagnoli)
	sum = crc32.Update(sum, castagnoli, r.Key)
	sum = crc32.Update(sum, castagnoli, r.Value)
	return manifest.Fingerprint{End: r.Offset + 1, CRC: sum}
}
