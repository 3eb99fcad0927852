package geoparquet

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
)

// lenientCodec takes no bytes for no values. Some writers leave a version 2 page of
// nulls empty and still mark it compressed, though no codec would have written that.
type lenientCodec struct{ compress.Codec }

func (c lenientCodec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

func lenientCodecs() parquet.FileOption {
	var codecs []compress.Codec
	for _, name := range []format.CompressionCodec{format.Snappy, format.Gzip, format.Brotli, format.Zstd, format.Lz4, format.Lz4Raw} {
		codecs = append(codecs, lenientCodec{parquet.LookupCompressionCodec(name)})
	}
	return parquet.FileCompressionCodecs(codecs...)
}
