// Package export writes rows as GeoJSON, CSV or one GeoParquet file. Rows are
// encoded in chunks, on any number of goroutines, and the chunks are written in
// order. It knows nothing of queries or of where the rows come from.
package export

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/shapeloom/shapeloom/schemas"
)

// Format names a kind of output.
type Format string

// The formats.
const (
	GeoJSONLines Format = "geojsonl"
	GeoJSON      Format = "geojson"
	CSV          Format = "csv"
	Parquet      Format = "parquet"
)

// ParseFormat reads a format's name, or one of the usual extensions of its files.
func ParseFormat(name string) (Format, error) {
	switch strings.ToLower(name) {
	case "geojsonl", "geojsons", "geojsonseq", "ndjson", "jsonl":
		return GeoJSONLines, nil
	case "geojson", "json":
		return GeoJSON, nil
	case "csv":
		return CSV, nil
	case "parquet", "geoparquet":
		return Parquet, nil
	}
	return "", fmt.Errorf("unknown output format %q: the formats are geojsonl, geojson, csv and parquet", name)
}

// FormatOf returns the format that a file's extension stands for, and
// GeoJSONLines if it has none.
func FormatOf(path string) (Format, error) {
	if extension := filepath.Ext(path); extension != "" {
		return ParseFormat(extension[1:])
	}
	return GeoJSONLines, nil
}

// Writer writes one output.
type Writer interface {
	// NewEncoder returns an encoder for one goroutine. It is safe for concurrent use.
	NewEncoder() Encoder
	// Write takes whole rows from an encoder, and keeps no part of chunk.
	Write(chunk []byte) error
	// Close completes the output. Do not call it after an error.
	Close() error
}

// Encoder prepares rows for a Writer.
type Encoder interface {
	Append(chunk []byte, row *schemas.Row, distance float64) ([]byte, error)
}

// NewWriter returns a Writer of t's rows to w.
func NewWriter(w io.Writer, format Format, t Table) (Writer, error) {
	switch format {
	case GeoJSONLines, GeoJSON:
		return newGeoJSON(w, t, format == GeoJSON), nil
	case CSV:
		return newCSV(w, t), nil
	case Parquet:
		return newParquet(w, t), nil
	}
	return nil, fmt.Errorf("unknown output format %q", format)
}

// text is a Writer of chunks that need no more work, between a head and a tail.
type text struct {
	w          io.Writer
	newEncoder func() Encoder
	head, tail []byte
	// separator is the length of what the encoders put before each row, and the first must not have.
	separator int
}

func (t *text) NewEncoder() Encoder { return t.newEncoder() }

func (t *text) Write(chunk []byte) error {
	if len(chunk) == 0 {
		return nil
	}
	chunk = chunk[t.separator:]
	if t.head != nil {
		chunk = append(t.head, chunk...)
	}
	t.head, t.separator = nil, 0
	_, err := t.w.Write(chunk)
	return err
}

func (t *text) Close() error {
	rest := append(t.head, t.tail...)
	if len(rest) == 0 {
		return nil
	}
	_, err := t.w.Write(rest)
	return err
}
