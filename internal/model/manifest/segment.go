package manifest

import (
	"crypto/rand"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/schemas"
)

// RejectsFolder holds the segments of RejectCell.
const RejectsFolder = "_rejects"

// Segment describes one Parquet file of an index.
type Segment struct {
	// Path is relative to the index.
	Path string `json:"path"`
	Cell CellID `json:"cell"`
	Rows int64  `json:"rows"`
	// Bytes is the file's size.
	Bytes int64 `json:"bytes"`
	// Weight is the size of the rows in their wire format, which is what the
	// cell size and the memory budget measure.
	Weight int64 `json:"weight"`
	// Extent covers the bbox column. It is NoBox if no row has a box.
	Extent schemas.Box `json:"extent"`
	// Offsets bounds the source records that the rows came from.
	Offsets Ranges `json:"offsets"`
	// MinTime and MaxTime bound the rows' timestamps, in milliseconds since 1970.
	MinTime int64 `json:"minTime"`
	MaxTime int64 `json:"maxTime"`
	// Checksum is the CRC-32C of the whole file.
	Checksum uint32 `json:"checksum"`
	// Tail is where the page index and footer start, and TailChecksum is their
	// CRC-32C. Parquet itself checksums only pages.
	Tail         int64  `json:"tail"`
	TailChecksum uint32 `json:"tailChecksum"`
	Extras       Extras `json:"extras,omitzero"`
}

// Extras counts the values in _extra, where other engines do not look for them.
type Extras struct {
	// Missed counts, by field, those that are not of their column's type.
	Missed map[string]int64 `json:"missed,omitempty"`
	// Rare counts those of fields that had no column.
	Rare int64 `json:"rare,omitzero"`
}

// ExtrasOf adds up those of segments.
func ExtrasOf(segments []Segment) Extras {
	sum := Extras{Missed: map[string]int64{}}
	for i := range segments {
		sum.Rare += segments[i].Extras.Rare
		for field, n := range segments[i].Extras.Missed {
			sum.Missed[field] += n
		}
	}
	return sum
}

// Totals are the sums over some segments.
type Totals struct{ Rows, Bytes, Weight int64 }

// Total adds up segments.
func Total(segments []Segment) (t Totals) {
	for i := range segments {
		t.Rows += segments[i].Rows
		t.Bytes += segments[i].Bytes
		t.Weight += segments[i].Weight
	}
	return t
}

// NewSegmentPath returns a path that was never used before. It holds the version
// that the file is meant for and half of its plan's id, which is how clean-up tells
// an orphan from a file that may yet be committed.
func NewSegmentPath(v schemas.Version, cell CellID, plan string) string {
	id := planPrefix(plan) + NewID()[idLength/2:]
	switch cell {
	case NullCell:
		return fmt.Sprintf("v%d-null-%s.parquet", v, id)
	case RejectCell:
		// Not .parquet, or DuckDB would count rejects among a built folder's rows.
		return fmt.Sprintf("%s/v%d-rejects-%s.rejects", RejectsFolder, v, id)
	}
	return fmt.Sprintf("v%d-cell%d-%s.parquet", v, cell, id)
}

func planPrefix(plan string) string { return plan[:idLength/2] }

// WrittenBy reports whether the segment at path is of the plan with that id.
func WrittenBy(path, plan string) bool { return strings.Contains(path, "-"+planPrefix(plan)) }

// SegmentVersion returns the version in a path from NewSegmentPath, and false
// for any other path.
func SegmentVersion(p string) (v schemas.Version, ok bool) {
	stem, extension, _ := strings.Cut(path.Base(p), ".")
	version, stem, _ := strings.Cut(stem, "-")
	cell, id, _ := strings.Cut(stem, "-")
	version, numbered := strings.CutPrefix(version, "v")
	n, err := strconv.ParseUint(version, 10, 63)
	ours := cell == "null" || cell == "rejects" || strings.TrimRight(cell, "0123456789") == "cell"
	if err != nil || !numbered || !ours || len(id) != idLength || extension != "parquet" && extension != "rejects" {
		return 0, false
	}
	return schemas.Version(n), true
}

const idLength = 16

// NewID returns 80 random bits as text that is safe in file and topic names.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

// Ranges holds a range for each of some partitions.
type Ranges map[int32]schemas.Range

// Overlap reports whether rs and o share an offset.
func (rs Ranges) Overlap(o Ranges) bool {
	for partition, r := range rs {
		if r.Clip(o[partition]).Len() > 0 {
			return true
		}
	}
	return false
}
