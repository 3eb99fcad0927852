package kafka

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

var decompressor = kgo.DefaultDecompressor()

// inflater streams a compressed batch. Kafka limits only a batch's compressed size,
// so one may not fit in memory whole.
type inflater struct {
	io.Reader
	// These are kept from one batch to the next.
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var inflaters = sync.Pool{New: func() any {
	// Without concurrency the decoder starts no goroutine, and needs no Close.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	return &inflater{lz4: lz4.NewReader(nil), zstd: decoder}
}}

func inflate(codec kgo.CompressionCodecType, compressed []byte) (f *inflater, err error) {
	f = inflaters.Get().(*inflater)
	f.source.Reset(compressed)
	switch codec {
	case kgo.CodecGzip:
		f.Reader, err = &f.gzip, f.gzip.Reset(&f.source)
	case kgo.CodecLz4:
		f.lz4.Reset(&f.source)
		f.Reader = f.lz4
	case kgo.CodecZstd:
		f.Reader, err = f.zstd, f.zstd.Reset(&f.source)
	default: // Snappy cannot be streamed, but shrinks nothing more than 22 times.
		var whole []byte
		whole, err = decompressor.Decompress(compressed, codec)
		f.source.Reset(whole)
		f.Reader = &f.source
	}
	return f, err
}

func (f *inflater) close() {
	f.source.Reset(nil)
	inflaters.Put(f)
}
