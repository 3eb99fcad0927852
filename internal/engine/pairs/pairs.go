// Package pairs stores the output of jobs that are not spatial, as Parquet files
// of keys and values. It knows nothing of geometry.
package pairs

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Write stores pairs as one new, durable segment.
func Write(ctx context.Context, st store.Store, path string, cell manifest.CellID, pairs []schemas.Pair) (manifest.Segment, error) {
	var file bytes.Buffer
	err := parquet.Write(&file, pairs)
	written := manifest.Segment{Path: path, Cell: cell, Rows: int64(len(pairs)), Bytes: int64(file.Len()), Extent: schemas.NoBox()}
	if err == nil {
		err = st.Write(ctx, path, func(w io.Writer) error {
			_, err := w.Write(file.Bytes())
			return err
		})
	}
	if err != nil {
		return written, fmt.Errorf("writing segment %s: %w", path, err)
	}
	return written, nil
}

// Read returns the pairs of a segment.
func Read(ctx context.Context, st store.Store, s manifest.Segment) ([]schemas.Pair, error) {
	file, err := st.Read(ctx, s.Path)
	if err != nil {
		return nil, err
	}
	return parquet.Read[schemas.Pair](bytes.NewReader(file), int64(len(file)))
}
