// Package segment writes and reads segments: GeoParquet 1.1 files that are packed
// R-trees. The root is the file, the inner nodes are its row groups, and the leaves
// are pages cut at the same rows in every column.
//
// It owns the file's layout and its checksums (see docs/segment-format.md), and writes
// exports in the same encodings. It knows nothing of Kafka, the version log, or what a query asks.
package segment

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/shapeloom/shapeloom/schemas"
)

// ErrCorrupt reports a file that is not what was written.
var ErrCorrupt = errors.New("corrupt segment")

const magic = "PAR1"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Node is a row group or a leaf.
type Node struct {
	// Box covers the rows' boxes. It is NoBox if they have none.
	Box  schemas.Box
	Rows int64
	// MinTime and MaxTime bound the rows' timestamps, in milliseconds since 1970.
	MinTime, MaxTime int64
}

func corrupt(path, format string, args ...any) error {
	return fmt.Errorf("%w %s: %w", ErrCorrupt, path, fmt.Errorf(format, args...))
}

// narrow rounds b outward to float32. An edge beyond float32's range becomes infinite.
func narrow(b schemas.Box) (xmin, ymin, xmax, ymax float32) {
	return roundDown(b.MinX), roundDown(b.MinY), -roundDown(-b.MaxX), -roundDown(-b.MaxY)
}

// roundDown steps back from the nearest float32 if that lies above f, as infinity does.
func roundDown(f float64) float32 {
	// Half of all numbers round up, so a branch here would be mispredicted as often.
	near, up := float32(f), uint32(0)
	if float64(near) > f {
		up = 1
	}
	bits := math.Float32bits(near)
	return math.Float32frombits(bits + up*(bits>>31*2-1))
}

// widen reverses narrow, given the bits of each float32.
func widen(xmin, ymin, xmax, ymax int64) schemas.Box {
	return schemas.Box{MinX: edge(xmin), MinY: edge(ymin), MaxX: edge(xmax), MaxY: edge(ymax)}
}

func edge(bits int64) float64 {
	const sign, infinity = 1 << 31, 0xff << 23
	f := float64(math.Float32frombits(uint32(bits)))
	if uint32(bits)&^sign == infinity {
		return math.MaxFloat64 * float64(1|bits>>63)
	}
	return f + 0 // which turns the -0 of statistics into 0
}
