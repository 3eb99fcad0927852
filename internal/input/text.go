package input

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/text/linescan"
)

// windowBytes is how much of a text file is in memory, unless one row is longer.
const windowBytes = 1 << 20

// keptWindowBytes is the largest window that is kept after a long row.
const keptWindowBytes = 16 * windowBytes

// text is a window that slides over a text file.
type text struct {
	*file
	r      io.Reader
	window []byte
	// rest is the part of the window not yet sent, and line the number of its first line.
	rest  []byte
	line  int64
	atEOF bool
	// place is that of rest, as long as the window holds the file's own bytes.
	place Place
	// records is nil until the format is known.
	records *stream
}

// cutter returns the length of the first whole rows that hold at least size
// bytes, or 0 if it needs more text.
type cutter func(text []byte, size int, atEOF bool) int

func (f *file) sendText(ctx context.Context, r *bufio.Reader, onDisk bool) error {
	t := &text{file: f, r: r, line: 1, window: make([]byte, min(windowBytes, max(uint64(f.size), readBytes)))}
	if onDisk && !f.nested {
		t.place.Path = f.path
	}
	if f.format.Name == "wkb" && (startsWith(r, "\x00") || startsWith(r, "\x01")) {
		return t.sendRows(ctx, whole, isBlank)
	}
	if err := t.start(r); err != nil {
		return err
	}
	if _, isJSON := formatByExtension[extension(t.path)]; t.format.Name == "" && !isJSON {
		t.format.Name = guessFormat(t.rest)
		if err := t.checkFlagsAs(t.format.Name); err != nil {
			return err
		}
	}
	if err := t.checkFlagsAs(cmp.Or(t.format.Name, "json")); err != nil {
		return err
	}
	switch name := t.format.Name; {
	case name == "csv", name == "tsv":
		return t.sendCSV(ctx)
	case name == "wkb", slices.Contains(lineFormats, name):
		return t.sendRows(ctx, linescan.Lines, isBlank)
	default:
		return t.sendJSON(ctx, onDisk)
	}
}

// start turns the bytes into UTF-8, and moves to the first line that counts.
func (t *text) start(r *bufio.Reader) error {
	decoder := transform.Transformer(transform.Nop)
	if encoding, err := htmlindex.Get(t.input.Encoding); err == nil {
		decoder = encoding.NewDecoder()
	}
	if first, _ := r.Peek(1); t.input.Encoding != "" || first[0] >= 0x80 { // plain UTF-8 is spared a copy
		t.r, t.place = transform.NewReader(r, unicode.BOMOverride(decoder)), Place{}
	}
	if err := t.until(func() bool { return bytes.IndexByte(t.rest, '\n') >= 0 || len(t.rest) >= readBytes }); err != nil {
		return err
	}
	if _, after, ok := bytes.Cut(t.rest[:linescan.Lines(t.rest, 0, true)], []byte{'\r'}); ok && !isBlank(after) {
		returnsToNewlines(t.rest)
		t.r, t.place = macLines{t.r}, Place{}
	}
	for range t.input.Skip {
		n, err := t.cut(linescan.Lines, 0)
		if n == 0 || err != nil {
			return err
		}
		t.advance(n)
	}
	return t.until(func() bool { return !isBlank(t.rest) })
}

// macLines reads text whose lines end in a bare carriage return, which Excel for
// the Mac still offers to write.
type macLines struct{ io.Reader }

func (m macLines) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	returnsToNewlines(p[:n])
	return n, err
}

func returnsToNewlines(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

// guessFormat tells CSV from WKT. It returns "" for JSON of either kind.
func guessFormat(head []byte) string {
	head = bytes.TrimLeft(head, jsonSpace)
	if len(head) == 0 || head[0] == '{' || head[0] == '[' {
		return ""
	}
	if _, _, err := geometry.AppendText(nil, bytes.TrimSpace(head[:linescan.Lines(head, 0, true)])); err == nil {
		return "wkt"
	}
	return "csv"
}

func whole(text []byte, _ int, atEOF bool) int {
	if atEOF {
		return len(text)
	}
	return 0
}

func isBlank(row []byte) bool { return len(bytes.TrimLeft(row, jsonSpace)) == 0 }

// fill reads more. Once the rest is long it reads as much again, so that scanning a
// long row anew after each fill stays linear.
func (t *text) fill() error {
	have := len(t.rest)
	if have > decode.MaxRecordBytes {
		return fmt.Errorf("line %d: a shape is over the limit of %d MiB, or its end is missing", t.line, decode.MaxRecordBytes>>20)
	}
	want := have + 1
	if have >= readBytes {
		want = min(2*have, decode.MaxRecordBytes+1)
	}
	t.resize(want)
	copy(t.window, t.rest)
	want = min(want, len(t.window))
	room := t.window[:min(max(want, windowBytes), len(t.window))]
	end := have
	var err error
	for end < want && err == nil {
		var n int
		n, err = t.r.Read(room[end:])
		end += n
	}
	t.rest, t.atEOF = t.window[:end], errors.Is(err, io.EOF)
	if err != nil && !t.atEOF {
		return fmt.Errorf("after line %d: %w", t.line, err)
	}
	return nil
}

// resize makes room for a long row, and gives that room back after it. The window grows
// in few steps, and not past the file, since each step leaves the last as garbage.
func (t *text) resize(want int) {
	size := len(t.window)
	switch fits := int64(len(t.rest)) <= t.size; {
	case want <= windowBytes && size > keptWindowBytes:
		t.window = make([]byte, windowBytes)
	case want <= size, fits && int64(size) > t.size:
	case fits:
		t.window = make([]byte, min(4*int64(size), t.size+1, decode.MaxRecordBytes+1))
	default:
		t.window = make([]byte, min(4*size, decode.MaxRecordBytes+1))
	}
}

// until reads until the window is enough, or the file ends.
func (t *text) until(enough func() bool) error {
	for !enough() && !t.atEOF {
		if err := t.fill(); err != nil {
			return err
		}
	}
	return nil
}

// cut returns the length of the next rows, which is 0 only at the end of the file.
func (t *text) cut(rows cutter, size int) (n int, err error) {
	err = t.until(func() bool {
		n = rows(t.rest, size, t.atEOF)
		return n > 0
	})
	return n, err
}

func (t *text) advance(n int) {
	t.line += int64(bytes.Count(t.rest[:n], []byte{'\n'}))
	t.rest, t.place.Offset = t.rest[n:], t.place.Offset+int64(n)
}

func (t *text) openStream() (err error) {
	t.records, err = t.out.open(t.name(), t.format, t.folders...)
	return err
}

// sendRows sends the rest of the file, leaving out records that would be blank.
func (t *text) sendRows(ctx context.Context, rows cutter, blank func([]byte) bool) error {
	if err := t.openStream(); err != nil {
		return err
	}
	if t.hasParts() {
		return t.sendParts(ctx, rows, blank)
	}
	return t.eachRecord(rows, blank, math.MaxInt64, func(value []byte) error { return t.records.send(ctx, t.line, value, t.place) })
}

// eachRecord visits the records of the rows that start before the offset stop, with the window at each.
func (t *text) eachRecord(rows cutter, blank func([]byte) bool, stop int64, visit func(value []byte) error) error {
	for t.place.Offset < stop {
		n, err := t.cut(rows, int(min(int64(t.out.RecordBytes), stop-t.place.Offset)))
		if n == 0 || err != nil {
			return err
		}
		if t.out.RecordBytes > 0 && n > t.out.RecordBytes*3/2 {
			n = withoutLastRow(t.rest[:n], rows)
		}
		if value := t.rest[:n]; !blank(value) {
			// The line end of a CSV row shows that it was not cut off.
			if t.format.Name != "wkb" && t.format.Name != "csv" {
				value = bytes.TrimSuffix(value, []byte{'\n'})
			}
			if err := visit(value); err != nil {
				return err
			}
		}
		t.advance(n)
	}
	return nil
}

// withoutLastRow lets a long row travel alone, so that it takes no others over the
// topic's limit and an error names its line.
func withoutLastRow(text []byte, rows cutter) int {
	start := 0
	for n := rows(text, 0, true); start+n < len(text); n = rows(text[start:], 0, true) {
		start += n
	}
	if start == 0 {
		return len(text)
	}
	return start
}
