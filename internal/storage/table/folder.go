package table

import (
	"context"
	"path"
	"strings"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// CheckVacant refuses a folder inside another index, and one with files in it, which
// readers would take for segments and clean-up might take for orphans. With
// allowRemains, it accepts what is left of an index that has lost its log.
func CheckVacant(ctx context.Context, st store.Store, allowRemains bool) error {
	if err := CheckOutside(st.Location("")); err != nil {
		return fault.Permanent(err)
	}
	entries, err := st.List(ctx, "", "")
	if err != nil {
		return err
	}
	var remains bool
	for _, entry := range entries {
		remains = remains || allowRemains && isOurs(entry.Name)
	}
	for _, entry := range entries {
		name := path.Base(entry.Name)
		hidden := strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
		// Alone, a master file is the user's own list of cells.
		if hidden && name != MasterName || remains && (isOurs(name) || name == MasterName) {
			continue
		}
		return fault.Permanentf("%s is not a shapeloom index, and holds files such as %s: name an empty or a new folder", st.Location(""), name)
	}
	return nil
}

func isOurs(name string) bool {
	_, segment := manifest.SegmentVersion(name)
	return segment || name == LiveMarker || name == UnfinishedMarker
}

// DataFiles lists the segments and markers in the store, whichever version they are of.
func DataFiles(ctx context.Context, st store.Store) (names []string, err error) {
	for _, folder := range []string{"", manifest.RejectsFolder} {
		entries, err := st.List(ctx, folder, "")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if isOurs(entry.Name) {
				names = append(names, entry.Name)
			}
		}
	}
	return names, nil
}
