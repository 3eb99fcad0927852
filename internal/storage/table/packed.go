package table

import (
	"context"
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// packedName holds a recent snapshot in a form that loads many times faster than
// a checkpoint and the commits after it, so that an old index opens as fast as a
// new one. It is only a shortcut: it may be stale, damaged or absent.
const packedName = logFolder + "/_shapeloom_snapshot"

// packedMagic changes with the encoding, so that other releases pass the file over.
const packedMagic = 0x534c_0002_0000 + manifest.FormatVersion

// worthPacking is false for a small build, whose log is about as quick to load.
func (s *Snapshot) worthPacking() bool { return s.Version > 1 || len(s.Segments) > 50 }

// packInterval keeps the bytes packed per commit bounded.
func (s *Snapshot) packInterval() schemas.Version { return schemas.Version(1 + len(s.Segments)/2000) }

// loadPacked returns the newest version by way of the packed snapshot, or nil to
// leave the work, and any error, to the log.
func loadPacked(ctx context.Context, st store.Store) *Snapshot {
	data, err := st.Read(ctx, packedName)
	if err != nil {
		return nil
	}
	s := unpack(data)
	if s == nil {
		return nil
	}
	// Clean-up packs the head before it deletes, oldest first. So if the next commit
	// is absent and then ours is still there, the long log need not be listed.
	_, err = readStart(ctx, st, commitName(s.Version+1), 1)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.checkStored(ctx, st)
	} else {
		s, err = s.follow(ctx, st)
	}
	if err != nil {
		return nil
	}
	return s
}

// packedHeader is the part of a snapshot that does not grow with its rows.
type packedHeader struct {
	Version  schemas.Version   `json:"version"`
	Settings manifest.Settings `json:"settings"`
	State    timedState        `json:"state"`
	// Layout has no cells here.
	Layout manifest.Layout `json:"layout"`
}

func (s *Snapshot) pack() ([]byte, error) {
	header := packedHeader{s.Version, s.Settings, timedState{s.Time.UnixMilli(), s.State}, s.Layout}
	header.Layout.Cells = nil
	text, err := json.Marshal(header, exact)
	if err != nil {
		return nil, err
	}
	var e encoder
	e.ints(packedMagic)
	e.text(string(text))
	e.ints(int64(len(s.Layout.Cells)))
	for _, c := range s.Layout.Cells {
		e.ints(int64(c.ID), c.Indivisible)
		e.box(c.Box)
	}
	e.segments(s.Segments)
	e.segments(s.Rejects)
	return binary.LittleEndian.AppendUint32(e, checksum(e)), nil
}

// unpack returns nil unless data is whole and in this release's encoding.
func unpack(data []byte) *Snapshot {
	end := len(data) - 4
	if end < 0 || checksum(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	d := decoder(data[:end])
	var header packedHeader
	if d.int() != packedMagic || json.Unmarshal(d.bytes(), &header) != nil {
		return nil
	}
	s := &Snapshot{
		Version: header.Version, Time: time.UnixMilli(header.State.Timestamp),
		Settings: header.Settings, State: header.State.State, Layout: header.Layout,
	}
	s.Layout.Cells = unpackList(&d, func() manifest.Cell {
		return manifest.Cell{ID: manifest.CellID(d.int()), Indivisible: d.int(), Box: d.box()}
	})
	s.Segments, s.Rejects = unpackList(&d, d.segment), unpackList(&d, d.segment)
	return s.finish()
}

type encoder []byte

func (e *encoder) ints(values ...int64) {
	for _, v := range values {
		*e = binary.AppendVarint(*e, v)
	}
}

func (e *encoder) text(s string) {
	e.ints(int64(len(s)))
	*e = append(*e, s...)
}

func (e *encoder) box(b schemas.Box) {
	for _, edge := range [...]float64{b.MinX, b.MinY, b.MaxX, b.MaxY} {
		*e = binary.LittleEndian.AppendUint64(*e, math.Float64bits(edge))
	}
}

func (e *encoder) segments(segments []manifest.Segment) {
	e.ints(int64(len(segments)))
	for _, s := range segments {
		e.text(s.Path)
		e.box(s.Extent)
		e.ints(int64(s.Cell), s.Rows, s.Bytes, s.Weight, s.MinTime, s.MaxTime,
			int64(s.Checksum), s.Tail, int64(s.TailChecksum), int64(len(s.Offsets)))
		for _, partition := range slices.Sorted(maps.Keys(s.Offsets)) {
			e.ints(int64(partition), int64(s.Offsets[partition].Start), int64(s.Offsets[partition].End))
		}
		e.ints(s.Extras.Rare, int64(len(s.Extras.Missed)))
		for field, n := range s.Extras.Missed {
			e.text(field)
			e.ints(n)
		}
	}
}

// decoder reads what an encoder wrote. Past the end it gives zeros.
type decoder []byte

func (d *decoder) take(n int) []byte {
	n = min(max(n, 0), len(*d))
	taken := (*d)[:n]
	*d = (*d)[n:]
	return taken
}

func (d *decoder) int() int64 {
	v, n := binary.Varint(*d)
	d.take(n)
	return v
}

// count reads the length of a list, each of whose items takes a byte or more.
func (d *decoder) count() int { return int(min(max(d.int(), 0), int64(len(*d)))) }

func (d *decoder) bytes() []byte { return d.take(d.count()) }

func (d *decoder) float() float64 {
	var bits [8]byte
	copy(bits[:], d.take(len(bits)))
	return math.Float64frombits(binary.LittleEndian.Uint64(bits[:]))
}

func (d *decoder) box() schemas.Box {
	return schemas.Box{MinX: d.float(), MinY: d.float(), MaxX: d.float(), MaxY: d.float()}
}

func (d *decoder) segment() manifest.Segment {
	s := manifest.Segment{
		Path: string(d.bytes()), Extent: d.box(), Cell: manifest.CellID(d.int()),
		Rows: d.int(), Bytes: d.int(), Weight: d.int(), MinTime: d.int(), MaxTime: d.int(),
		Checksum: uint32(d.int()), Tail: d.int(), TailChecksum: uint32(d.int()),
	}
	if n := d.count(); n > 0 {
		s.Offsets = make(manifest.Ranges, n)
		for range n {
			partition := int32(d.int())
			s.Offsets[partition] = schemas.Range{Start: schemas.Offset(d.int()), End: schemas.Offset(d.int())}
		}
	}
	s.Extras.Rare = d.int()
	if n := d.count(); n > 0 {
		s.Extras.Missed = make(map[string]int64, n)
		for range n {
			field := string(d.bytes())
			s.Extras.Missed[field] = d.int()
		}
	}
	return s
}

func unpackList[T any](d *decoder, item func() T) []T {
	n := d.count()
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = item()
	}
	return list
}
