package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/input/geoparquet"
	"github.com/shapeloom/shapeloom/schemas"
)

// Rows stands for a record that is made from a Parquet file each time it is read.
type Rows struct {
	// Bytes is an estimate of the record's size.
	Bytes int
	from  *parquetFile
	span  geoparquet.Span
	// number is that of the first row in the file, from 1.
	number int64
}

// maxDeferredBytes ends a record early. Its rows were counted out by their group's mean
// size, and may be any number of times as long.
const maxDeferredBytes = 1 << 20

var errRecordFull = errors.New("the record is full")

// Headers returns the rows' headers, given those of another record of their file.
func (r *Rows) Headers(other []schemas.Header) []schemas.Header {
	return []schemas.Header{other[0], {Key: decode.PlaceHeader, Value: fmt.Appendf(nil, "%s:%d", r.from.name, r.number)}}
}

func (r *Rows) start() rowPlace { return rowPlace{r.from, r.span.Group, r.span.First} }

// parquetFile is what it takes to open a Parquet file again. Thousands could not all stay open.
type parquetFile struct {
	path, name string
	options    geoparquet.Options
	// seen is the file as it was first opened.
	seen fs.FileInfo
}

func (p *parquetFile) open() (*os.File, *geoparquet.File, error) {
	file, err := os.Open(p.path)
	if err != nil {
		return nil, nil, err
	}
	if p.seen == nil {
		p.seen, err = file.Stat()
	}
	var contents *geoparquet.File
	if err == nil {
		contents, err = geoparquet.Open(file, p.seen.Size(), p.options)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, contents, nil
}

func (p *parquetFile) changed() bool {
	now, err := os.Stat(p.path)
	return err != nil || !os.SameFile(now, p.seen) || now.Size() != p.seen.Size() || !now.ModTime().Equal(p.seen.ModTime())
}

// RowReader makes the values of deferred records. It serves one goroutine.
type RowReader struct {
	shared *Bookmarks
	at     *bookmark
}

// NewRowReader returns a RowReader that goes on from where others have paused.
func NewRowReader(shared *Bookmarks) *RowReader { return &RowReader{shared: shared} }

// Append appends the value of the record that rows stands for. If that would be too long,
// it returns the rows that are left for another record.
func (r *RowReader) Append(dst []byte, rows *Rows) (_ []byte, rest *Rows, err error) {
	dst, err = r.pack(dst, rows)
	if rows.from.changed() { // which may well look like damage
		return nil, nil, fmt.Errorf("%s changed while it was being indexed", rows.from.name)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", rows.from.name, err)
	}
	if next := r.at.row; next < rows.span.End {
		rest = &Rows{from: rows.from, span: rows.span, number: rows.number + next - rows.span.First}
		rest.span.First = next
	}
	return dst, rest, nil
}

func (r *RowReader) pack(dst []byte, rows *Rows) (_ []byte, err error) {
	if r.at == nil || !r.at.precedes(rows.start()) {
		r.Pause()
		r.at, err = r.shared.take(rows)
		if err != nil {
			return nil, err
		}
	}
	b := r.at
	b.rowPlace, dst = rows.start(), b.encoder.AppendNames(dst)
	full := len(dst) + maxDeferredBytes
	err = b.reader.Read(rows.span, func(s *schemas.Shape) error {
		dst = b.encoder.AppendFramedRow(dst, s)
		b.row++
		if len(dst) >= full {
			return errRecordFull
		}
		return nil
	})
	if errors.Is(err, errRecordFull) {
		return dst, nil
	}
	if err != nil {
		b.close()
		r.at = nil
	}
	return dst, err
}

// Pause leaves the reader's place, and its open file, to the Bookmarks.
func (r *RowReader) Pause() {
	if r.at != nil {
		r.shared.put(r.at)
		r.at = nil
	}
}
