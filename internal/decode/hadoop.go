package decode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// hadoop reads SpatialHadoop's text formats, which have one shape on each line.
type hadoop struct {
	parse   func(h *hadoop, line []byte) error
	corner  *[2]float64
	system  schemas.CRS
	shape   tableShape
	numbers []float64
	tags    []byte
}

func newHadoop(parse func(*hadoop, []byte) error, system schemas.CRS) newReader {
	return func(format schemas.Format, _ Options) (reader, error) {
		return &hadoop{parse: parse, corner: format.Corner, system: cmp.Or(format.CRS, system)}, nil
	}
}

func (h *hadoop) read(_ context.Context, record *schemas.Record, sink Sink) error {
	var place places
	end := 0
	for line := range bytes.Lines(record.Value) {
		start := end
		end += len(line)
		line = bytes.TrimRight(line, "\r\n")
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		h.shape.Attributes = h.shape.Attributes[:0]
		err := errNotUTF8
		if utf8.Valid(line) {
			err = h.parse(h, line)
		}
		if err == nil && h.isCopy() {
			continue
		}
		h.shape.CRS = cmp.Or(h.shape.CRS, h.system)
		if err := place.deliver(record, start, end, sink, &h.shape.Shape, err); err != nil {
			return err
		}
	}
	return nil
}

// isCopy reports whether another partition holds the shape's lower left corner.
// The upper edges say nothing: a master file may clip them to the contents.
func (h *hadoop) isCopy() bool {
	if h.corner == nil || h.shape.Geometry == nil {
		return false
	}
	box, err := geometry.Inspect(h.shape.Geometry)
	return err == nil && (box.MinX < h.corner[0] || box.MinY < h.corner[1])
}

// readNumbers reads a list of numbers, which must have that length unless it is 0.
func (h *hadoop) readNumbers(line []byte, length int, form string) ([]float64, error) {
	h.numbers = h.numbers[:0]
	for field := range bytes.SplitSeq(line, []byte{','}) {
		var c geofield.Coordinate
		if !c.Parse(field, geofield.AxisZ) || !c.Present {
			return nil, fmt.Errorf("%.40q is not a number: a line is %s", field, form)
		}
		h.numbers = append(h.numbers, c.Value)
	}
	if length > 0 && len(h.numbers) != length {
		return nil, fmt.Errorf("the line has %d numbers and should be %s", len(h.numbers), form)
	}
	return h.numbers, nil
}

func (h *hadoop) point(line []byte) error {
	n, err := h.readNumbers(line, 2, "x,y")
	if err != nil {
		return err
	}
	return h.shape.setPoint(&[3]geofield.Coordinate{{Value: n[0], Present: true}, {Value: n[1], Present: true}})
}

func (h *hadoop) rect(line []byte) error {
	n, err := h.readNumbers(line, 4, "x1,y1,x2,y2")
	if err != nil {
		return err
	}
	return h.setRing([]float64{n[0], n[1], n[2], n[1], n[2], n[3], n[0], n[3], n[0], n[1]})
}

func (h *hadoop) polygon(line []byte) error {
	n, err := h.readNumbers(line, 0, "n,x1,y1,...,xn,yn")
	if err != nil {
		return err
	}
	ring := n[1:]
	if len(ring)%2 != 0 || n[0] != float64(len(ring)/2) || n[0] < 3 {
		return fmt.Errorf("the line announces %v vertices and has %d numbers: a polygon is n,x1,y1,...,xn,yn with n of 3 or more", n[0], len(ring))
	}
	if last := ring[len(ring)-2:]; last[0] != ring[0] || last[1] != ring[1] || n[0] == 3 {
		h.numbers = append(n, ring[0], ring[1])
		ring = h.numbers[1:]
	}
	return h.setRing(ring)
}

func (h *hadoop) setRing(xy []float64) error {
	const polygonOfOneRing = "\x01\x03\x00\x00\x00\x01\x00\x00\x00"
	wkb := binary.LittleEndian.AppendUint32(append(h.shape.wkb[:0], polygonOfOneRing...), uint32(len(xy)/2))
	for _, f := range xy {
		wkb = binary.LittleEndian.AppendUint64(wkb, math.Float64bits(f))
	}
	return h.shape.set(wkb, 0, nil)
}

// ogc reads WKT or WKB in hex, which SpatialHadoop may put in quotes.
func (h *hadoop) ogc(text []byte) error {
	text = bytes.Trim(text, `'" `)
	if string(text) == "EMPTY" {
		text = []byte("GEOMETRYCOLLECTION EMPTY")
	}
	return h.shape.setText("geometry", text)
}

func (h *hadoop) osm(line []byte) error {
	id, rest, ok := bytes.Cut(line, []byte{'\t'})
	if !ok {
		return errors.New("the line has no tab and should be id<TAB>WKT<TAB>[tags]")
	}
	wkt, tags, _ := bytes.Cut(rest, []byte{'\t'})
	h.setOSM(id, tags)
	return h.ogc(wkt)
}

func (h *hadoop) osmPoint(line []byte) error {
	var point [3]geofield.Coordinate
	id, rest, _ := bytes.Cut(line, []byte{'\t'})
	for axis := range geofield.AxisZ {
		var field []byte
		field, rest, _ = bytes.Cut(rest, []byte{'\t'})
		if !point[axis].Parse(field, axis) || !point[axis].Present {
			return fmt.Errorf("%.40q is not a number: a line is id<TAB>x<TAB>y<TAB>[tags]", field)
		}
	}
	h.setOSM(id, rest)
	return h.shape.setPoint(&point)
}

func (h *hadoop) setOSM(id, tags []byte) {
	h.shape.Attributes = append(h.shape.Attributes,
		schemas.Attribute{Name: "id", Value: typing.Infer(id)},
		schemas.Attribute{Name: "tags", Value: h.readTags(bytes.TrimSpace(tags))})
}

// readTags turns [key#value,key#value] into one JSON object, since OpenStreetMap has
// far more keys than a table has columns. Tags in any other form stay text.
func (h *hadoop) readTags(text []byte) schemas.Value {
	if len(text) == 0 {
		return schemas.Value{}
	}
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return schemas.TextValue(text)
	}
	h.tags = append(h.tags[:0], '{')
	for rest := text[1 : len(text)-1]; len(rest) > 0; {
		key, value, ok := bytes.Cut(rest, []byte{'#'})
		if !ok {
			return schemas.TextValue(text)
		}
		value, rest = cutTag(value)
		if len(h.tags) > 1 {
			h.tags = append(h.tags, ',')
		}
		// Quoting fails only on text that is not UTF-8.
		h.tags, _ = jsontext.AppendQuote(h.tags, key)
		h.tags, _ = jsontext.AppendQuote(append(h.tags, ':'), value)
	}
	h.tags = append(h.tags, '}')
	if !jsontext.Value(h.tags).IsValid() { // a key repeats
		return schemas.TextValue(text)
	}
	return schemas.JSONValue(h.tags)
}

// cutTag ends a value at the last comma before the next key, so it may hold commas.
func cutTag(text []byte) (value, rest []byte) {
	if comma := bytes.IndexByte(text, ','); comma >= 0 {
		if hash := bytes.IndexByte(text[comma:], '#'); hash >= 0 {
			comma = bytes.LastIndexByte(text[:comma+hash], ',')
			return text[:comma], text[comma+1:]
		}
	}
	return text, nil
}
