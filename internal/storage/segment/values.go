package segment

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/format"
)

const lengthSize = 4 // of the length before a PLAIN byte array

var errValues = errors.New("the values do not fill their page")

// values is a run of one column's values, without its nulls.
type values struct {
	physical format.Type
	// words holds integers, booleans and the bits of floats.
	words []int64
	// data holds byte arrays as PLAIN does, and starts says where each begins.
	data   []byte
	starts []int
}

func (v *values) reset(physical format.Type) {
	*v = values{physical, v.words[:0], v.data[:0], v.starts[:0]}
}

func (v *values) len() int { return len(v.words) + len(v.starts) }

func (v *values) integers() bool { return v.physical == format.Int32 || v.physical == format.Int64 }

func (v *values) addBytes(b []byte) {
	v.starts = append(v.starts, len(v.data))
	v.data = append(binary.LittleEndian.AppendUint32(v.data, uint32(len(b))), b...)
}

func (v *values) bytes(i int) []byte {
	start := v.starts[i] + lengthSize
	end := start + int(binary.LittleEndian.Uint32(v.data[v.starts[i]:]))
	return v.data[start:end:end]
}

// width returns the bytes that a number takes in PLAIN.
func (v *values) width() int {
	if v.physical == format.Int32 || v.physical == format.Float {
		return 4
	}
	return 8
}

// appendPlain appends the values from i up to j in the PLAIN encoding.
func (v *values) appendPlain(dst []byte, i, j int) []byte {
	switch {
	case i == j:
	case v.physical == format.ByteArray:
		dst = append(dst, v.data[v.starts[i]:v.starts[j-1]+lengthSize+len(v.bytes(j-1))]...)
	case v.physical == format.Boolean:
		dst = appendPacked(dst, v.words[i:j], 1)
	case v.width() == 4:
		for _, w := range v.words[i:j] {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(w))
		}
	default:
		for _, w := range v.words[i:j] {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(w))
		}
	}
	return dst
}

// readPlain takes n values from src. Byte arrays go on referring to it.
func (v *values) readPlain(src []byte, n int) error {
	switch {
	case v.physical == format.ByteArray:
		return v.readByteArrays(src, n)
	case v.physical == format.Boolean && len(src) == bitpack.ByteCount(uint(n)):
		v.words = resize(v.words, n)
		for i := range v.words {
			v.words[i] = int64(src[i/8] >> (i % 8) & 1)
		}
	case len(src) != n*v.width():
		return errValues
	case v.width() == 4:
		v.words = resize(v.words, n)
		for i := range v.words {
			v.words[i] = int64(int32(binary.LittleEndian.Uint32(src[4*i:])))
		}
	default:
		v.words = resize(v.words, n)
		for i := range v.words {
			v.words[i] = int64(binary.LittleEndian.Uint64(src[8*i:]))
		}
	}
	return nil
}

func (v *values) readByteArrays(src []byte, n int) error {
	v.data, v.starts = src, v.starts[:0]
	at := 0
	for at+lengthSize <= len(src) {
		v.starts = append(v.starts, at)
		at += lengthSize + int(binary.LittleEndian.Uint32(src[at:])&math.MaxInt32)
	}
	if at != len(src) || len(v.starts) != n {
		return errValues
	}
	return nil
}

// appendDelta appends the integers from i up to j in the DELTA_BINARY_PACKED encoding.
// parquet-go's encoder pads a page's last block with zeros before it takes differences,
// which widens that block to the size of the values themselves; our pages are so short
// that this would double them.
func (v *values) appendDelta(dst []byte, i, j int) []byte {
	const blockSize, miniSize = 128, 32
	dst = binary.AppendUvarint(append(binary.AppendUvarint(dst, blockSize), blockSize/miniSize), uint64(j-i))
	if i == j {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, v.words[i])
	wrap := uint(64-8*v.width()) & 63
	var block [blockSize]int64
	for ; i+1 < j; i += blockSize {
		words := v.words[i:min(j, i+1+blockSize)]
		deltas, least := block[:len(words)-1], int64(math.MaxInt64)
		for k := range deltas {
			deltas[k] = (words[k+1] - words[k]) << wrap >> wrap
			least = min(least, deltas[k])
		}
		var used [blockSize / miniSize]int64
		for k := range deltas {
			deltas[k] -= least
			used[k/miniSize] |= deltas[k]
		}
		clear(block[len(deltas):])
		dst = binary.AppendVarint(dst, least)
		for _, u := range used {
			dst = append(dst, byte(bits.Len64(uint64(u))))
		}
		for m, u := range used {
			dst = appendPacked(dst, block[m*miniSize:][:miniSize], bits.Len64(uint64(u)))
		}
	}
	return dst
}

func appendPacked[T int32 | int64](dst []byte, src []T, width int) []byte {
	if width == 0 {
		return dst
	}
	start, size := len(dst), bitpack.ByteCount(uint(len(src)*width))
	dst = append(dst, make([]byte, size+bitpack.PaddingInt64)...)
	bitpack.Pack(dst[start:], src, uint(width))
	return dst[:start+size]
}
