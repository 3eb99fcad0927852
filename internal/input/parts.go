package input

import (
	"context"
	"io"
	"math"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/text/linescan"
)

// Sizes in records: of a part, of its window, and of how far past it a guess may read.
const partRecords, windowRecords, slackRecords = 256, 8, 32

// part is the records of some consecutive rows of a text file.
type part struct {
	// start and end are offsets, and firstLine and endLine the lines there, counted from anywhere.
	start, end         int64
	firstLine, endLine int64
	records            []partRecord
}

type partRecord struct {
	Extent
	line int64
}

// parts cuts stretches of one file, on any number of goroutines.
type parts struct {
	*file
	r     io.ReaderAt
	rows  cutter
	blank func([]byte) bool
}

func (t *text) partBytes() int64 { return partRecords * int64(t.out.RecordBytes) }

// hasParts reports whether the rest can be cut in parts. WKB may be binary, and so have no lines.
func (t *text) hasParts() bool {
	return t.out.Deferred != nil && t.place.Path != "" && t.format.Name != "wkb" && t.size-t.place.Offset > t.partBytes()
}

// sendParts cuts the rest of the file on all cores. Each part guesses that its first line
// starts a row. The end of the part before shows whether it did, and if not it is cut again.
func (t *text) sendParts(ctx context.Context, rows cutter, blank func([]byte) bool) error {
	r, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer r.Close()
	cut := parts{file: t.file, r: r, rows: rows, blank: blank}
	base, size := t.place.Offset, t.partBytes()
	guesses := make([]*part, (t.size-base)/size)
	var cutters errgroup.Group
	cutters.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(guesses) && ctx.Err() == nil; i++ {
		cutters.Go(func() error {
			guesses[i] = cut.guess(base+int64(i)*size, base+int64(i+1)*size)
			t.meter.add(size)
			return ctx.Err()
		})
	}
	if err := cutters.Wait(); err != nil {
		return err
	}
	for i, p := range guesses {
		if p == nil || p.start != t.place.Offset {
			p, err = cut.from(cut.windowAt(t.place.Offset, math.MaxInt64, t.line), base+int64(i+1)*size)
		}
		if err == nil {
			err = t.sendPart(ctx, p)
		}
		if err != nil {
			return err
		}
	}
	last, err := cut.from(cut.windowAt(t.place.Offset, math.MaxInt64, t.line), math.MaxInt64)
	if err != nil {
		return err
	}
	return t.sendPart(ctx, last)
}

func (t *text) sendPart(ctx context.Context, p *part) error {
	for _, record := range p.records {
		if err := t.out.Deferred.SendExtent(ctx, t.records.headersAt(t.line+record.line-p.firstLine), record.Extent); err != nil {
			return err
		}
	}
	t.place.Offset, t.line = p.end, t.line+p.endLine-p.firstLine
	return ctx.Err()
}

// windowAt returns a window on the bytes from start up to limit.
func (c parts) windowAt(start, limit, line int64) *text {
	return &text{
		file: c.file, r: io.NewSectionReader(c.r, start, limit-start), window: make([]byte, windowRecords*c.out.RecordBytes),
		line: line, place: Place{Path: c.path, Offset: start},
	}
}

// guess cuts the lines that start from start up to stop. It returns nil on any doubt. It
// reads little past stop, since from inside a quoted field a row may seem to have no end.
func (c parts) guess(start, stop int64) *part {
	t := c.windowAt(max(start-1, 0), stop+slackRecords*int64(c.out.RecordBytes), 0)
	if start > 0 {
		n, err := t.cut(linescan.Lines, 0)
		if err != nil {
			return nil
		}
		t.advance(n)
	}
	p, err := c.from(t, stop)
	if err != nil || t.atEOF {
		return nil
	}
	return p
}

// from cuts the rows that start from t's place up to stop.
func (c parts) from(t *text, stop int64) (*part, error) {
	p := &part{start: t.place.Offset, firstLine: t.line}
	err := t.eachRecord(c.rows, c.blank, stop, func(value []byte) error {
		p.records = append(p.records, partRecord{t.place.Holding(value), t.line})
		return nil
	})
	p.end, p.endLine = t.place.Offset, t.line
	return p, err
}
