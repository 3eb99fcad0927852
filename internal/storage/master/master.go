// Package master reads and writes SpatialHadoop's master file, which lists an
// index's files and their extents. It knows nothing of the store or the log.
package master

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	legend      = "id,x1,y1,x2,y2,recordCount,size,filename"
	typicalLine = 140
)

// Line describes one file of an index. Several lines may share a cell.
type Line struct {
	Cell manifest.CellID
	// Box is as the file has it: its upper edges are open.
	Box         schemas.Box
	Rows, Bytes int64
	// Path is relative to the index.
	Path string
}

// Read parses a master file. Like SpatialHadoop it takes exponents, CRLF and
// blank lines, and refuses Infinity and NaN.
func Read(r io.Reader) ([]Line, error) {
	var lines []Line
	scanner := bufio.NewScanner(r)
	n := 1
	for ; scanner.Scan(); n++ {
		text := strings.TrimPrefix(scanner.Text(), "\uFEFF")
		if strings.TrimSpace(text) == "" {
			continue
		}
		line, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w; a master file has no header, and each line is %s", n, err, legend)
		}
		lines = append(lines, line)
	}
	if err := scanner.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", n, err)
	}
	return lines, nil
}

func parse(text string) (Line, error) {
	names := strings.Split(legend, ",")
	fields := strings.SplitN(text, ",", len(names))
	if len(fields) < len(names) {
		return Line{}, fmt.Errorf("found %d of %d fields", len(fields), len(names))
	}
	var err error
	check := func(i int, ok bool, want string) {
		if !ok && err == nil {
			err = fmt.Errorf("%s is %.40q, not %s", names[i], fields[i], want)
		}
	}
	whole := func(i, bits int) int64 {
		n, bad := strconv.ParseInt(strings.TrimSpace(fields[i]), 10, bits)
		check(i, bad == nil, fmt.Sprintf("a %d-bit integer", bits))
		return n
	}
	edge := func(i int) float64 {
		f, ok := number.Parse([]byte(strings.TrimSpace(fields[i])))
		check(i, ok, "a finite number")
		return f
	}
	line := Line{
		Cell: manifest.CellID(whole(0, 32)),
		Box:  schemas.Box{MinX: edge(1), MinY: edge(2), MaxX: edge(3), MaxY: edge(4)},
		Rows: whole(5, 64), Bytes: whole(6, 64), Path: fields[7],
	}
	if err == nil && line.Box.IsEmpty() {
		err = errors.New("x1,y1 must be the lower left corner and x2,y2 the upper right")
	}
	return line, err
}

// Append lists segments in the order given. One without an extent gets no line,
// since the format cannot say so.
func Append(dst []byte, segments []manifest.Segment) []byte {
	dst = slices.Grow(dst, typicalLine*len(segments))
	for i := range segments {
		s := &segments[i]
		if s.Extent.IsEmpty() {
			continue
		}
		dst = strconv.AppendInt(dst, int64(s.Cell), 10)
		for _, edge := range [...]float64{s.Extent.MinX, s.Extent.MinY, above(s.Extent.MaxX), above(s.Extent.MaxY)} {
			dst = appendEdge(append(dst, ','), edge)
		}
		dst = strconv.AppendInt(append(dst, ','), s.Rows, 10)
		dst = strconv.AppendInt(append(dst, ','), s.Bytes, 10)
		dst = append(append(append(dst, ','), s.Path...), '\n')
	}
	return dst
}

// above turns a closed upper edge into an open one, short of infinity.
func above(f float64) float64 { return math.Nextafter(f, math.MaxFloat64) }

// appendEdge spells exponents as Java does: SpatialHadoop ends a number at a plus sign.
func appendEdge(dst []byte, f float64) []byte {
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'G', -1, 64)
	if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
		return slices.Delete(dst, start+plus, start+plus+1)
	}
	return dst
}
