// Package input turns files into source records: folders, archives, CSV, JSON,
// Parquet, GDAL's formats, SpatialHadoop's text, and an index.
//
// It only frames. Text is cut at the ends of rows and handed on as it is, with
// headers that say what it is and where it came from; the partitioners parse it, so
// parsing scales out and every reject is stored in one place. It knows nothing of
// Kafka, cells or plans.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/shapeloom/shapeloom/internal/decode/csv"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/schemas"
)

// Options say how to read files. They are producer.Input, which documents each.
type Options struct {
	Format      schemas.Format
	Encoding    string
	Skip        int
	Layer       string
	PlanarEdges bool
}

// Reader hands the records of files to a Sink.
type Reader struct {
	Options
	Output
	// Stdin is what the path "-" reads. The default is os.Stdin.
	Stdin io.Reader
	// Progress is told how many bytes have been read, and how many there are, or 0
	// if that is unknown. Calls never overlap.
	Progress func(done, total int64)
}

// Read reads files, the files in folders, and standard input for "-". It sends
// nothing if a path is missing. A row that cannot be read is sent like any other,
// and becomes a reject in the index.
func (r Reader) Read(ctx context.Context, paths ...string) (err error) {
	if err := r.Validate(); err != nil {
		return err
	}
	r.Format.CRS, err = crs.Parse(string(r.Format.CRS))
	if err != nil {
		return err
	}
	var sources []source
	for _, path := range paths {
		found, err := list(path, r.Format)
		if err != nil {
			return err
		}
		sources = append(sources, found...)
	}
	if err := r.checkFlags(sources...); err != nil {
		return err
	}
	meter := newMeter(sources, r.Progress)
	for _, s := range sources {
		f := &file{source: s, input: r.Options, stdin: r.Stdin, out: r.Output, meter: meter, alone: len(sources) == 1}
		meter.begin(s)
		if err := f.send(ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name(), err)
		}
		meter.end()
	}
	return nil
}

// Formats returns the names that Options.Format may have.
func Formats() []string {
	return append([]string{"csv", "tsv", "geojson", "json", parquetFormat, gdalFormat, "wkb"}, lineFormats...)
}

// Validate reports a setting that no file could satisfy.
func (in Options) Validate() error {
	f := in.Format
	switch {
	case f.Name != "" && !slices.Contains(Formats(), f.Name):
		return fmt.Errorf("files have no format %q: choose one of %s", f.Name, strings.Join(Formats(), ", "))
	case in.Skip < 0:
		return errors.New("--skip cannot be negative")
	}
	if _, err := htmlindex.Get(in.Encoding); err != nil && in.Encoding != "" {
		return fmt.Errorf("unknown encoding %q: give a name such as windows-1252, shift_jis or utf-16le", in.Encoding)
	}
	return cmp.Or(geofield.Validate(f), csv.Validate(f))
}
