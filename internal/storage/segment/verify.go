package segment

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Verify reads a whole segment and returns the first fault it finds. It checks every
// checksum, that each node covers its children, and that the rows are what meta says.
func Verify(ctx context.Context, st store.Store, meta manifest.Segment) error {
	return VerifyRows(ctx, st, meta, func(*schemas.Row) {})
}

// VerifyRows is Verify, and shows visit each row that passes.
func VerifyRows(ctx context.Context, st store.Store, meta manifest.Segment, visit func(*schemas.Row)) (err error) {
	r, err := Open(ctx, st, meta)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	c := r.Cursor(nil)
	defer c.Close()
	// Pages come before the file's checksum, because they can say where the damage lies.
	err = c.eachLeaf(func(group, leaf int) error {
		if err := c.Seek(ctx, group, leaf); err != nil {
			return err
		}
		return c.verifyLeaf(visit)
	})
	if err != nil {
		return err
	}
	return r.verifyBytes(ctx)
}

func (n Node) covers(o Node) bool {
	return (o.Box.IsEmpty() || n.Box.Covers(o.Box)) && n.MinTime <= o.MinTime && o.MaxTime <= n.MaxTime
}

func (c *Cursor) verifyLeaf(visit func(*schemas.Row)) error {
	meta, group := &c.r.meta, c.r.nodes[c.group]
	leaves, err := c.r.Leaves(c.group)
	switch {
	case err != nil:
		return err
	case !(Node{Box: meta.Extent, MinTime: meta.MinTime, MaxTime: meta.MaxTime}).covers(group):
		return corrupt(meta.Path, "row group %d lies outside the extent or the times that the log gives", c.group)
	case !group.covers(leaves[c.leaf]):
		return corrupt(meta.Path, "leaf %d lies outside row group %d", c.leaf, c.group)
	}
	var row schemas.Row
	for i, box := range c.boxes {
		if err := c.Row(i, &row); err != nil {
			return err
		}
		if err := verifyRow(&row, box, leaves[c.leaf], meta); err != nil {
			return corrupt(meta.Path, "row group %d, leaf %d, row %d: %w", c.group, c.leaf, i, err)
		}
		visit(&row)
	}
	return nil
}

func verifyRow(row *schemas.Row, box schemas.Box, leaf Node, meta *manifest.Segment) error {
	exact := schemas.NoBox()
	if row.Geometry != nil {
		box, err := schemas.BoxOf(row.Geometry)
		if err != nil {
			return err
		}
		exact = box
	}
	switch {
	case exact.IsEmpty() != box.IsEmpty(), !exact.IsEmpty() && !box.Covers(exact):
		return errors.New("its bbox does not cover its geometry")
	case !leaf.covers(Node{Box: box, MinTime: row.Timestamp, MaxTime: row.Timestamp}):
		return errors.New("it lies outside its leaf")
	case box.IsEmpty() != (meta.Cell < 0):
		return fmt.Errorf("its geometry does not belong in cell %d", meta.Cell)
	case !meta.Offsets[row.Partition].Holds(row.Offset):
		return fmt.Errorf("partition %d offset %d lies outside the offsets that the log gives", row.Partition, row.Offset)
	}
	return nil
}

func (r *Reader) verifyBytes(ctx context.Context) error {
	block, checksum := make([]byte, min(r.meta.Bytes, 4<<20)), uint32(0)
	for at := int64(0); at < r.meta.Bytes; at += int64(len(block)) {
		block = block[:min(int64(len(block)), r.meta.Bytes-at)]
		if err := r.readAt(ctx, block, at); err != nil {
			return err
		}
		checksum = crc32.Update(checksum, castagnoli, block)
	}
	if checksum != r.meta.Checksum {
		return corrupt(r.meta.Path, "the file does not match its checksum")
	}
	if r.file.ReadAt(ctx, block[:1], r.meta.Bytes) == nil {
		return corrupt(r.meta.Path, "the file goes on past its %d bytes", r.meta.Bytes)
	}
	return nil
}
