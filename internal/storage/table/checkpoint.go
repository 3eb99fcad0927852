package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const lastCheckpointName = logFolder + "/_last_checkpoint"

// checkpointInterval grows with the index, so that the cost of checkpoints per commit does not.
func (s *Snapshot) checkpointInterval() schemas.Version {
	return schemas.Version(max(10, len(s.Segments)/200))
}

// checkpointRows counts the protocol, the metadata, four domains and the segments.
func (s *Snapshot) checkpointRows() int { return 6 + len(s.Segments) }

// writeCheckpoint makes a checkpoint of s durable. It holds no tombstones: they
// serve only VACUUM, which no other engine may run here.
func (s *Snapshot) writeCheckpoint(ctx context.Context, st store.Store) error {
	l := actionList{actions: make([]action, 0, s.checkpointRows())}
	l.putChanges(beforeFirst(), s)
	for _, segment := range s.Segments {
		l.putAdd(s, segment, false)
	}
	if l.err != nil {
		return l.err
	}
	var file bytes.Buffer
	err := parquet.Write(&file, l.actions, parquet.Compression(&parquet.Snappy), parquet.KeyValueMetadata(checksumKey, blankChecksum))
	if err != nil {
		return err
	}
	stamp(file.Bytes())
	if err := st.Create(ctx, checkpointName(s.Version), file.Bytes()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Parquet checksums pages but not the footer, where a flipped bit can hide every
// segment, and clean-up would then delete them. So the footer holds a CRC-32C of
// the whole file, taken while its own digits are blank.
const (
	checksumKey   = "shapeloom.crc32c"
	blankChecksum = "00000000"
)

// stamp writes a checkpoint's checksum into it, and reports whether it was there already.
func stamp(file []byte) (intact bool) {
	key := bytes.LastIndex(file, []byte(checksumKey))
	start := key + len(checksumKey) + 2 // past Thrift's field header and length
	if key < 0 || start+len(blankChecksum) > len(file) {
		return false
	}
	digits := file[start : start+len(blankChecksum)]
	was := string(digits)
	copy(digits, blankChecksum)
	copy(digits, fmt.Sprintf("%08x", checksum(file)))
	return was == string(digits)
}

// lastCheckpoint spares other engines a listing of the whole log.
type lastCheckpoint struct {
	Version schemas.Version `json:"version"`
	Size    int             `json:"size"`
}

// raiseLastCheckpoint points _last_checkpoint at s's checkpoint, unless it names a later one.
func (s *Snapshot) raiseLastCheckpoint(ctx context.Context, st store.Store) error {
	data, err := st.Read(ctx, lastCheckpointName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var last lastCheckpoint
	if json.Unmarshal(data, &last) == nil && last.Version >= s.Version {
		return nil
	}
	data, err = json.Marshal(lastCheckpoint{s.Version, s.checkpointRows()})
	if err != nil {
		return err
	}
	return st.Replace(ctx, lastCheckpointName, data)
}

func readCheckpoint(ctx context.Context, st store.Store, v schemas.Version) (*Snapshot, error) {
	data, err := readLogFile(ctx, st, checkpointName(v))
	if err != nil {
		return nil, err
	}
	place := st.Location(checkpointName(v))
	ours := bytes.Contains(data, []byte(checksumKey))
	if ours && !stamp(data) {
		return nil, corrupt(place, errChecksum)
	}
	actions, err := decodeCheckpoint(data)
	if err != nil {
		return nil, corrupt(place, err)
	}
	if err := checkFormat(place, actions); err != nil {
		return nil, err
	}
	f := newFold(beforeFirst())
	if err := f.apply(slices.DeleteFunc(actions, func(a action) bool { return a.Remove != nil })); err != nil { // tombstones
		return nil, corrupt(place, err)
	}
	s, err := f.snapshot(v)
	if err != nil {
		return nil, corrupt(place, err)
	}
	if ours {
		return s, nil
	}
	// delta-rs writes checkpoints even for tables that it cannot commit to.
	slices.SortStableFunc(s.Segments, func(a, b manifest.Segment) int {
		first, _ := manifest.SegmentVersion(a.Path)
		second, _ := manifest.SegmentVersion(b.Path)
		return cmp.Compare(first, second)
	})
	info, err := readInfo(ctx, st, v)
	if err == nil && (info.identity != s.identity() || info.Counts.Segments != len(s.Segments)) {
		err = corrupt(place, errors.New("it disagrees with its commit"))
	}
	return s, err
}

func decodeCheckpoint(data []byte) (actions []action, err error) {
	defer func() { // parquet-go panics on some damaged files, and on schemas that it cannot convert
		if cause := recover(); cause != nil {
			err = fmt.Errorf("unreadable Parquet: %v", cause)
		}
	}()
	return parquet.Read[action](bytes.NewReader(data), int64(len(data)))
}
