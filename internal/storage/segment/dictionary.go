package segment

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

// A reader must load a chunk's whole dictionary to read one leaf, so it stays small.
const (
	maxDictionaryValues = 4096
	maxDictionaryBytes  = 32 << 10
)

var dictionarySeed = maphash.MakeSeed()

// dictionary is the distinct values of a chunk, and each value's index among them.
type dictionary struct {
	values
	indexes []int32
	table   []uint16 // open addressing: an index plus one, or zero
}

// build indexes v. It gives up, and returns false, past limit distinct values.
func (d *dictionary) build(v *values, limit int) bool {
	limit = min(limit, maxDictionaryValues)
	d.reset(v.physical)
	d.indexes = resize(d.indexes, v.len())
	d.table = resize(d.table, 2<<bits.Len(uint(limit)))
	clear(d.table)
	for i := range d.indexes {
		if v.physical == format.ByteArray {
			d.indexes[i] = d.indexBytes(v.bytes(i))
		} else {
			d.indexes[i] = d.indexWord(v.words[i])
		}
		if d.len() > limit || len(d.data) > maxDictionaryBytes {
			return false
		}
	}
	return true
}

// repeat indexes v, which holds one number over and over.
func (d *dictionary) repeat(v *values) {
	d.reset(v.physical)
	d.words, d.indexes = append(d.words, v.words[0]), resize(d.indexes, v.len())
	clear(d.indexes)
}

func (d *dictionary) indexWord(w int64) int32 {
	for hash := uint64(w^w>>32) * 0x9e3779b97f4a7c15 >> 40; ; hash++ {
		slot := &d.table[hash&uint64(len(d.table)-1)]
		if *slot == 0 {
			d.words = append(d.words, w)
			*slot = uint16(len(d.words))
		}
		if d.words[*slot-1] == w {
			return int32(*slot - 1)
		}
	}
}

func (d *dictionary) indexBytes(b []byte) int32 {
	for hash := maphash.Bytes(dictionarySeed, b); ; hash++ {
		slot := &d.table[hash&uint64(len(d.table)-1)]
		if *slot == 0 {
			d.addBytes(b)
			*slot = uint16(len(d.starts))
		}
		if bytes.Equal(d.bytes(int(*slot-1)), b) {
			return int32(*slot - 1)
		}
	}
}
