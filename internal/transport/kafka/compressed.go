package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/schemas"
)

// partBytes is how much of a compressed batch is decompressed at a time.
const partBytes = 64 << 10

var decompressor = kgo.DefaultDecompressor()

// compressedBatch turns a compressed batch into a series of small uncompressed ones.
// Kafka limits only a batch's compressed size, so one may not fit in memory whole.
type compressedBatch struct {
	header kmsg.RecordBatch
	// left counts the records that are still in the stream.
	left   int32
	stream *bufio.Reader

	// These are kept from one batch to the next.
	gzip    gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
	records bytes.Buffer
	limited io.LimitedReader
}

var compressedBatches = sync.Pool{New: func() any {
	// Without concurrency the decoder starts no goroutine, and needs no Close.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	return &compressedBatch{stream: bufio.NewReaderSize(nil, partBytes), lz4: lz4.NewReader(nil), zstd: decoder}
}}

func openCompressed(batch kmsg.RecordBatch) (c *compressedBatch, err error) {
	c = compressedBatches.Get().(*compressedBatch)
	c.header, c.left = batch, batch.NumRecords
	source := bytes.NewReader(batch.Records)
	switch codec := kgo.CompressionCodecType(batch.Attributes & codecBits); codec {
	case kgo.CodecGzip:
		err = c.gzip.Reset(source)
		c.stream.Reset(&c.gzip)
	case kgo.CodecLz4:
		c.lz4.Reset(source)
		c.stream.Reset(c.lz4)
	case kgo.CodecZstd:
		err = c.zstd.Reset(source)
		c.stream.Reset(c.zstd)
	default: // Snappy cannot be streamed, but shrinks nothing more than 22 times.
		var whole []byte
		whole, err = decompressor.Decompress(batch.Records, codec)
		c.stream.Reset(bytes.NewReader(whole))
	}
	if err != nil {
		return nil, c.failed(err)
	}
	return c, nil
}

// next returns the next records as an uncompressed batch with no valid checksum, and its end.
// After the last part, c must not be used.
func (c *compressedBatch) next() (encoded []byte, end schemas.Offset, last bool, err error) {
	part := c.header
	part.Attributes &^= codecBits
	part.NumRecords = 0
	c.records.Reset()
	lastAt := 0
	for c.left > 0 && c.records.Len() < partBytes {
		lastAt = c.records.Len()
		if err := c.copyRecord(); err != nil {
			return nil, 0, false, c.failed(err)
		}
		c.left--
		part.NumRecords++
	}
	// The last part keeps the batch's end, which compaction may have left past its last record.
	last = c.left <= 0
	if !last {
		var record kmsg.Record
		if err := record.ReadFrom(c.records.Bytes()[lastAt:]); err != nil {
			return nil, 0, false, c.failed(err)
		}
		part.LastOffsetDelta = record.OffsetDelta
	}
	part.Records = c.records.Bytes()
	part.Length += int32(len(part.Records) - len(c.header.Records))
	encoded = part.AppendTo(make([]byte, 0, lengthEnd+int(part.Length)))
	if last {
		compressedBatches.Put(c)
	}
	return encoded, endOf(&part), last, nil
}

// copyRecord moves one record, which starts with its length, from the stream to records.
func (c *compressedBatch) copyRecord() error {
	start, err := c.stream.Peek(binary.MaxVarintLen32) // no record is shorter
	if err != nil {
		return err
	}
	length, width := binary.Varint(start)
	if width <= 0 || length < 0 {
		return errors.New("a record has a bad length")
	}
	c.limited = io.LimitedReader{R: c.stream, N: int64(width) + length}
	_, err = c.records.ReadFrom(&c.limited)
	if err == nil && c.limited.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return err
}

func (c *compressedBatch) failed(err error) error {
	return fmt.Errorf("decompressing the batch at offset %d: %w", c.header.FirstOffset, err)
}
