package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"reflect"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/schemas"
)

// FuzzBatches puts any bytes in place of a compressed batch's records. Where franz-go
// reads them all from the whole batch, reading it in parts must give the same.
func FuzzBatches(f *testing.F) {
	var seed []byte
	for _, delta := range []int32{0, 4, 7} { // as compaction leaves them
		record := kmsg.Record{OffsetDelta: delta, Value: make([]byte, partBytes*int(delta%2))}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		seed = record.AppendTo(seed)
	}
	f.Add(seed, int32(3))
	f.Add(seed[:14], int32(2))
	f.Add(seed[:14], int32(-1))
	f.Add(append([]byte{12, 0, 0, 0, 1, 100, 0}, seed...), int32(4)) // a value longer than its record
	encoder, _ := zstd.NewWriter(nil)
	f.Fuzz(func(t *testing.T, records []byte, count int32) {
		batch := kmsg.RecordBatch{
			FirstOffset: 10, Magic: 2, Attributes: int16(kgo.CodecZstd), LastOffsetDelta: 9,
			NumRecords: count, Records: encoder.EncodeAll(records, nil),
		}
		batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
		response := kmsg.FetchResponseTopicPartition{RecordBatches: batch.AppendTo(nil)}
		binary.BigEndian.PutUint32(response.RecordBatches[magicAt+1:], crc32.Checksum(response.RecordBatches[crcEnd:], castagnoli))
		want, end := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &response, decompressor, nil)

		var b batches
		b.reset(0, &response)
		got, err := b.take(schemas.Range{End: math.MaxInt64}, math.MaxInt, new(arena))
		if want.Err == nil && len(want.Records) == int(count) && (err != nil || len(got.Records) != int(count) || int64(got.End) != end) {
			t.Errorf("got %d records up to %d and %v, want %d up to %d", len(got.Records), got.End, err, count, end)
		}
		for i := 0; err == nil && i < min(len(got.Records), len(want.Records)) && len(got.Records) == len(want.Records); i++ {
			g, w := got.Records[i], want.Records[i]
			if int64(g.Offset) != w.Offset || !g.Timestamp.Equal(w.Timestamp) || !reflect.DeepEqual([][]byte{g.Key, g.Value}, [][]byte{w.Key, w.Value}) || len(g.Headers) != len(w.Headers) {
				t.Errorf("got %+v, want %+v", g, w)
			}
		}
		if end == 0 && err == nil && got.End > 0 {
			t.Errorf("a damaged batch was passed over, up to offset %d", got.End)
		}
	})
}
