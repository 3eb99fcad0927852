package index

import (
	"fmt"
	"hash/maphash"
	"math/bits"
	"sync"

	"github.com/shapeloom/shapeloom/schemas"
)

const (
	tileSize = 64
	// maxTiles holds a census to about 100 MB, which is over 100 million rows.
	maxTiles = 2 << 20
	// Beyond this many bits of shard, a few huge records are the cause and halving does not help.
	maxShardBits = 12
)

var shardSeed = maphash.MakeSeed()

// place names a row of a source record.
type place struct {
	offset         schemas.Offset
	partition, row int32
}

func (p place) String() string {
	return fmt.Sprintf("partition %d offset %d row %d", p.partition, p.offset, p.row)
}

// tile returns the first place of p's tile, and p's bit in it. A record's first rows share
// tiles with the same rows of its neighbours, and its later rows with one another, so
// tiles fill up whether records hold one row or thousands.
func (p place) tile() (first place, bit uint64) {
	if p.row < tileSize {
		return place{p.offset &^ (tileSize - 1), p.partition, p.row}, 1 << (p.offset & (tileSize - 1))
	}
	return place{p.offset, p.partition, p.row &^ (tileSize - 1)}, 1 << (p.row & (tileSize - 1))
}

// shard is the records whose hash ends in some bits. The zero shard is all of them.
type shard struct {
	bits   int
	ending uint64
}

func (s shard) holds(p place) bool {
	return s.bits == 0 || maphash.Comparable(shardSeed, place{p.offset / tileSize, p.partition, 0})&(1<<s.bits-1) == s.ending
}

// finding counts the places that share a fault, and remembers one.
type finding struct {
	count   int64
	example place
}

func (f *finding) add(p place) {
	f.count++
	if f.count == 1 {
		f.example = p
	}
}

// census finds the rows that an index holds twice, or lacks, with a bit for each row. When
// it outgrows its limit it gives up half of the records, which then need another pass.
type census struct {
	limit int

	mu      sync.Mutex
	shard   shard
	later   []shard
	tiles   map[place]uint64
	repeats map[place]uint64

	// These add up the passes that have finished.
	records           int64
	repeated, missing finding
}

func newCensus(limit int) *census {
	return &census{limit: limit, tiles: map[place]uint64{}, repeats: map[place]uint64{}}
}

// add counts rows. It is safe for concurrent use.
func (c *census) add(places []place) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range places {
		if !c.shard.holds(p) {
			continue
		}
		first, bit := p.tile()
		seen := c.tiles[first]
		c.tiles[first] = seen | bit
		if seen&bit != 0 {
			c.repeats[first] |= bit
		}
		if len(c.tiles)+len(c.repeats) > c.limit && c.shard.bits < maxShardBits {
			c.halve()
		}
	}
}

func (c *census) halve() {
	c.later = append(c.later, shard{c.shard.bits + 1, c.shard.ending | 1<<c.shard.bits})
	c.shard.bits++
	for first := range c.tiles {
		if !c.shard.holds(first) {
			delete(c.tiles, first)
			delete(c.repeats, first)
		}
	}
}

// finishPass tallies a pass over every row, and reports whether it was the last.
func (c *census) finishPass() (done bool) {
	eachPlace(c.repeats, c.repeated.add)
	eachPlace(c.tiles, func(p place) {
		if p.row == 0 {
			c.records++
			return
		}
		p.row--
		if first, bit := p.tile(); c.tiles[first]&bit == 0 {
			c.missing.add(p)
		}
	})
	clear(c.tiles)
	clear(c.repeats)
	if len(c.later) == 0 {
		return true
	}
	c.shard, c.later = c.later[0], c.later[1:]
	return false
}

func eachPlace(tiles map[place]uint64, visit func(place)) {
	for first, set := range tiles {
		for ; set != 0; set &= set - 1 {
			p, i := first, bits.TrailingZeros64(set)
			if p.row < tileSize {
				p.offset += schemas.Offset(i)
			} else {
				p.row += int32(i)
			}
			visit(p)
		}
	}
}
