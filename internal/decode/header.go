package decode

import (
	"encoding/json/v2"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/schemas"
)

// The headers that produce sets (see docs/produced-records.md). Other producers need none.
const (
	// FormatHeader holds a Header as JSON, which overrides the index's format for that record.
	FormatHeader = "shapeloom-format"
	// PlaceHeader holds "file:line" of the record's first byte, or "file:row" of its first row.
	PlaceHeader = "shapeloom-place"
)

// Version is that of the records that produce writes: their headers, and what
// package packed encodes. A header that names no version is of version 1.
const Version = 1

// MaxRecordBytes limits one source record, and so one shape.
const MaxRecordBytes = 512 << 20

// These limit what a header adds to each shape or reject. No file's path comes near them.
const (
	maxPlaceBytes = 8 << 10
	maxFolders    = 100
)

// Header is what FormatHeader holds.
type Header struct {
	schemas.Format
	// Folders are attributes of every shape that has none of their name.
	Folders []Folder `json:"folders,omitempty"`
}

// Folder is a column that a file's folder stands for, as in state=CA. Its text is typed like a CSV cell.
type Folder struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// parseHeader reads the version first, since a later one may change any other member.
func parseHeader(text []byte) (h Header, err error) {
	var stamp struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(text, &stamp); err != nil {
		return h, err
	}
	if stamp.Version > Version {
		return h, fmt.Errorf("the record is of version %d, and this release of shapeloom reads up to version %d: upgrade it, then replay",
			stamp.Version, Version)
	}
	if err := json.Unmarshal(text, &h); err != nil {
		return h, err
	}
	return h, h.check()
}

func (h *Header) check() error {
	size := 0
	for _, f := range h.Folders {
		size += len(f.Name) + len(f.Text)
	}
	switch {
	case len(h.Folders) > maxFolders || size > maxPlaceBytes:
		return fmt.Errorf("it has more than %d folders, or more than %d bytes of them", maxFolders, maxPlaceBytes)
	case len(h.Columns) > field.Max:
		return field.ErrTooMany
	}
	return nil
}
