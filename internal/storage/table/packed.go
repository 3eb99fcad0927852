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
const packedMagic = 0x534c_0001_0000 + manifest.FormatVersion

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
	if _, err = readStart(ctx, st, commitName(s.Version+1), 1); errors.Is(err, fs.ErrNotExist) {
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
	var p packer
	p.ints(packedMagic)
	p.text(string(text))
	p.ints(int64(len(s.Layout.Cells)))
	for _, c := range s.Layout.Cells {
		p.ints(int64(c.ID), c.Indivisible)
		p.box(c.Box)
	}
	p.segments(s.Segments)
	p.segments(s.Rejects)
	return binary.LittleEndian.AppendUint32(p, checksum(p)), nil
}

// unpack returns nil unless data is whole and in this release's encoding.
func unpack(data []byte) *Snapshot {
	end := len(data) - 4
	if end < 0 || checksum(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	u := unpacker(data[:end])
	var header packedHeader
	if u.int() != packedMagic || json.Unmarshal(u.bytes(), &header) != nil {
		return nil
	}
	s := &Snapshot{
		Version: header.Version, Time: time.UnixMilli(header.State.Timestamp),
		Settings: header.Settings, State: header.State.State, Layout: header.Layout,
	}
	s.Layout.Cells = unpackList(&u, func() manifest.Cell {
		return manifest.Cell{ID: manifest.CellID(u.int()), Indivisible: u.int(), Box: u.box()}
	})
	s.Segments, s.Rejects = unpackList(&u, u.segment), unpackList(&u, u.segment)
	return s.finish()
}

type packer []byte

func (p *packer) ints(values ...int64) {
	for _, v := range values {
		*p = binary.AppendVarint(*p, v)
	}
}

func (p *packer) text(s string) {
	p.ints(int64(len(s)))
	*p = append(*p, s...)
}

func (p *packer) box(b schemas.Box) {
	for _, edge := range [...]float64{b.MinX, b.MinY, b.MaxX, b.MaxY} {
		*p = binary.LittleEndian.AppendUint64(*p, math.Float64bits(edge))
	}
}

func (p *packer) segments(segments []manifest.Segment) {
	p.ints(int64(len(segments)))
	for _, s := range segments {
		p.text(s.Path)
		p.box(s.Extent)
		p.ints(int64(s.Cell), s.Rows, s.Bytes, s.Weight, s.MinTime, s.MaxTime,
			int64(s.Checksum), s.Tail, int64(s.TailChecksum), int64(len(s.Offsets)))
		for _, partition := range slices.Sorted(maps.Keys(s.Offsets)) {
			p.ints(int64(partition), int64(s.Offsets[partition].Start), int64(s.Offsets[partition].End))
		}
	}
}

// unpacker reads what a packer wrote. Past the end it gives zeros.
type unpacker []byte

func (u *unpacker) take(n int) []byte {
	n = min(max(n, 0), len(*u))
	taken := (*u)[:n]
	*u = (*u)[n:]
	return taken
}

func (u *unpacker) int() int64 {
	v, n := binary.Varint(*u)
	u.take(n)
	return v
}

// count reads the length of a list, each of whose items takes a byte or more.
func (u *unpacker) count() int { return int(min(max(u.int(), 0), int64(len(*u)))) }

func (u *unpacker) bytes() []byte { return u.take(u.count()) }

func (u *unpacker) float() float64 {
	var bits [8]byte
	copy(bits[:], u.take(len(bits)))
	return math.Float64frombits(binary.LittleEndian.Uint64(bits[:]))
}

func (u *unpacker) box() schemas.Box {
	return schemas.Box{MinX: u.float(), MinY: u.float(), MaxX: u.float(), MaxY: u.float()}
}

func (u *unpacker) segment() manifest.Segment {
	s := manifest.Segment{
		Path: string(u.bytes()), Extent: u.box(), Cell: manifest.CellID(u.int()),
		Rows: u.int(), Bytes: u.int(), Weight: u.int(), MinTime: u.int(), MaxTime: u.int(),
		Checksum: uint32(u.int()), Tail: u.int(), TailChecksum: uint32(u.int()),
	}
	if n := u.count(); n > 0 {
		s.Offsets = make(manifest.Ranges, n)
		for range n {
			partition := int32(u.int())
			s.Offsets[partition] = schemas.Range{Start: schemas.Offset(u.int()), End: schemas.Offset(u.int())}
		}
	}
	return s
}

func unpackList[T any](u *unpacker, item func() T) []T {
	n := u.count()
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := range list {
		list[i] = item()
	}
	return list
}
