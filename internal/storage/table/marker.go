package table

import (
	"context"
	"errors"
	"io/fs"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// A folder that holds more than one version's segments has a marker. It is named
// like Parquet and is not, so a reader that ignores the log fails, and prints the name.
const (
	LiveMarker       = "LIVE-INDEX-read-it-as-a-Delta-table.parquet"
	UnfinishedMarker = "BUILD-UNFINISHED-wait-or-build-again.parquet"
)

const markerText = `This file is not Parquet. It stops programs from reading this folder as a plain
dataset, since they would get rows twice, or not at all. Read the folder as a
Delta Lake table, or read the files that "shapeloom files" lists.
`

// Mark puts a marker in the folder, unless it is there.
func Mark(ctx context.Context, st store.Store, marker string) error {
	_, err := st.Read(ctx, marker)
	if errors.Is(err, fs.ErrNotExist) {
		return st.Replace(ctx, marker, []byte(markerText))
	}
	return err
}
