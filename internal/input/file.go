package input

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// file sends one source.
type file struct {
	source
	input Options
	stdin io.Reader
	out   Output
	meter *meter
	// nested is set for a member of an archive.
	nested bool
	// alone is set if there is no other source that a flag could be meant for.
	alone bool
}

const readBytes = 64 << 10

var compressions = []struct {
	extension, magic string
	open             func(io.Reader) (io.ReadCloser, error)
}{
	{".gz", "\x1f\x8b", func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{".bz2", "BZh", func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }},
	{".zst", "\x28\xb5\x2f\xfd", func(r io.Reader) (io.ReadCloser, error) {
		decoder, err := zstd.NewReader(r)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}},
}

// binaryFormats tell a file by its first bytes. A reader needs such a file on disk,
// and GDAL needs its extension too.
var binaryFormats = []struct{ magic, format, extension string }{
	{"PAR1", parquetFormat, ".parquet"},
	{"fgb\x03fgb", gdalFormat, ".fgb"},
	{"SQLite format 3", gdalFormat, ".gpkg"},
	{"PK\x03\x04", zipFormat, ".zip"},
}

var errRTree = errors.New("this is one of SpatialHadoop's binary R-tree files. Export the index as text, with " +
	"`shadoop rangequery INDEX FOLDER shape:SHAPE rect:X1,Y1,X2,Y2` and a rectangle around all of it, and read that folder")

// rtreeMagic is the marker, -0x12345678910, at the start of such a file.
const rtreeMagic = "\xff\xff\xfe\xdc\xba\x98\x76\xf0"

func (f *file) send(ctx context.Context) error {
	if f.index {
		return f.sendIndex(ctx)
	}
	if f.input.Format.Name == gdalFormat && f.path != "-" || isGeodatabase(f.path) {
		return f.sendThroughGDAL(ctx, f.path)
	}
	raw, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer raw.Close()
	return f.sendStream(ctx, meteredReader{raw, f.meter}, f.size >= 0)
}

// sendStream sends the bytes of a file, which onDisk says can be read again at f.path.
func (f *file) sendStream(ctx context.Context, raw io.Reader, onDisk bool) error {
	r := bufio.NewReaderSize(raw, readBytes)
	for _, c := range compressions {
		if startsWith(r, c.magic) {
			inflated, err := c.open(r)
			if err != nil {
				return err
			}
			defer inflated.Close()
			if f.size >= 0 { // a stream may be slow, and its rows must not wait
				inflated = readAhead(inflated)
				defer inflated.Close()
			}
			return f.sendContents(ctx, bufio.NewReaderSize(inflated, readBytes), false)
		}
	}
	return f.sendContents(ctx, r, onDisk)
}

func (f *file) open(ctx context.Context) (io.ReadCloser, error) {
	if f.path != "-" {
		return os.Open(f.path)
	}
	// A read of standard input cannot be interrupted, but one of a pipe can.
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(w, cmp.Or(f.stdin, io.Reader(os.Stdin)))
		w.CloseWithError(err)
	}()
	return r, nil
}

func (f *file) sendContents(ctx context.Context, r *bufio.Reader, onDisk bool) error {
	// Peek forgets an error once it has returned it, so the first look must report it.
	if _, err := r.Peek(1); err != nil {
		if !errors.Is(err, io.EOF) {
			return err
		}
		if slices.Contains([]string{parquetFormat, gdalFormat, zipFormat}, f.format.Name) {
			return errors.New("the file has no bytes, which its format does not allow")
		}
		return nil
	}
	if startsWith(r, rtreeMagic) || filepath.Ext(f.path) == ".rtree" {
		return errRTree
	}
	ext := extension(f.path)
	for _, b := range binaryFormats {
		// A header may well start with PAR1.
		if (b.format != parquetFormat || f.format.Name == "") && startsWith(r, b.magic) {
			f.format.Name, ext = b.format, b.extension
		}
	}
	if err := f.checkFlagsAs(f.format.Name); err != nil {
		return err
	}
	var send func(ctx context.Context, path string) error
	switch f.format.Name {
	case parquetFormat:
		send = f.sendParquet
	case gdalFormat:
		send = f.sendThroughGDAL
	case zipFormat:
		send = f.sendZip
	default:
		return f.sendText(ctx, r, onDisk)
	}
	if onDisk && (f.format.Name != gdalFormat || ext == extension(f.path)) {
		return send(ctx, f.path)
	}
	return withTemporary("input"+ext, func(path string) error {
		if err := save(path, r); err != nil {
			return err
		}
		return send(ctx, path)
	})
}

// startsWith waits for no more bytes than it needs, as a slow stream may be text.
func startsWith(r *bufio.Reader, magic string) bool {
	if first, _ := r.Peek(1); len(first) == 0 || first[0] != magic[0] {
		return false
	}
	head, _ := r.Peek(len(magic))
	return bytes.Equal(head, []byte(magic))
}

// withTemporary lends use a path in a folder of its own.
func withTemporary(name string, use func(path string) error) error {
	folder, err := os.MkdirTemp("", "shapeloom-input-")
	if err != nil {
		return err
	}
	return errors.Join(use(filepath.Join(folder, name)), os.RemoveAll(folder))
}

func save(path string, r io.Reader) error {
	w, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, r)
	return errors.Join(err, w.Close())
}
