package segment

import (
	"encoding/json/jsontext"
	"math"
	"slices"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	cacheLine = 64
	// A timestamp is kept within the years 1 to 9999, beyond which Python cannot read it.
	minMillis, maxMillis = -62135596800000, 253402300799999
)

// gatherer turns wire rows into the columns of a row group.
type gatherer struct {
	batches    []wire.Batch
	attributes typing.Columns
	// places gives, for each field of each batch, its place in attributes or -1.
	places  [][]int
	columns []column

	extras         manifest.Extras
	decoder        wire.RowDecoder
	extra, scratch []byte
	touched        byte
}

func (g *gatherer) placeFields() {
	byField := make(map[string]int, len(g.attributes))
	for i, c := range g.attributes {
		byField[c.Field] = i + 1
	}
	g.places = make([][]int, len(g.batches))
	for i, b := range g.batches {
		if i > 0 && slices.Equal(b.Fields, g.batches[i-1].Fields) {
			g.places[i] = g.places[i-1]
			continue
		}
		for _, field := range b.Fields {
			g.places[i] = append(g.places[i], byField[field]-1)
		}
	}
}

func (g *gatherer) trailing() []column { return g.columns[len(g.columns)-trailingColumns:] }

func (g *gatherer) reset() {
	for i := range g.columns {
		c := &g.columns[i]
		c.reset(c.physical)
		c.rows = c.rows[:0]
	}
}

// reserve makes room for a group of that many bytes, if its rows are like those of the
// bytes so far. Growing step by step would allocate five times as much.
func (g *gatherer) reserve(done, total int64) {
	more := func(n int) int { return int(int64(n) * (total - done) / done * 9 / 8) }
	for i := range g.columns {
		c := &g.columns[i]
		c.words, c.starts = slices.Grow(c.words, more(len(c.words))), slices.Grow(c.starts, more(len(c.starts)))
		c.data = slices.Grow(c.data, more(len(c.data)))
	}
}

func (g *gatherer) wire(e *entry) []byte { return g.batches[e.batch].Rows[e.start:][:e.size] }

// addLeaf adds a leaf's rows, the first of them as that row of the group.
func (g *gatherer) addLeaf(entries []entry, first int) error {
	// The rows lie all over memory. Touching them first lets the cache misses overlap.
	touched := g.touched
	for i := range entries {
		row := g.wire(&entries[i])
		last := len(row) - 1
		touched += row[0] + row[min(cacheLine, last)] + row[min(2*cacheLine, last)] + row[last]
	}
	g.touched = touched
	for i := range entries {
		if err := g.addRow(&entries[i], int32(first+i)); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) addRow(e *entry, row int32) error {
	var origin schemas.Origin
	if wkb := g.decoder.Start(g.wire(e), &origin); wkb != nil {
		if err := g.addGeometry(wkb, row); err != nil {
			return err
		}
	}
	trailing := g.trailing()
	if origin.Key != nil {
		trailing[keyColumn].putBytes(row, origin.Key)
	}
	trailing[partitionColumn].putWord(row, int64(origin.Partition))
	trailing[offsetColumn].putWord(row, int64(origin.Offset))
	trailing[timestampColumn].putWord(row, min(max(origin.Timestamp, minMillis), maxMillis)*microsPerMilli)
	trailing[rowColumn].putWord(row, int64(origin.Row))
	return g.addAttributes(e.batch, row)
}

func (g *gatherer) addGeometry(wkb []byte, row int32) error {
	box, err := schemas.BoxOf(wkb)
	g.columns[geometryColumn].putBytes(row, wkb)
	if err != nil || box.IsEmpty() {
		return err // its bbox is null, since NaN would pass every window in GeoPandas
	}
	edges := (*[4]column)(g.columns[boxColumn:])
	xmin, ymin, xmax, ymax := narrow(box)
	edges[0].putFloat(row, xmin)
	edges[1].putFloat(row, ymin)
	edges[2].putFloat(row, xmax)
	edges[3].putFloat(row, ymax)
	return nil
}

func (g *gatherer) addAttributes(batch uint32, row int32) error {
	places := g.places[batch]
	g.extra = g.extra[:0]
	for field, v := g.decoder.Next(); field >= 0; field, v = g.decoder.Next() {
		if field >= len(places) {
			return wire.ErrMalformed
		}
		if place := places[field]; place < 0 || !g.addValue(place, row, v) {
			g.countMiss(place)
			// A name that is not UTF-8 is mended, which is all that the error says.
			g.extra, _ = jsontext.AppendQuote(append(g.extra, ','), g.batches[batch].Fields[field])
			g.extra = v.AppendJSON(append(g.extra, ':'))
		}
	}
	if len(g.extra) > 0 {
		g.extra[0] = '{'
		g.extra = append(g.extra, '}')
		g.trailing()[extraColumn].putBytes(row, g.extra)
	}
	return g.decoder.Err()
}

func (g *gatherer) countMiss(place int) {
	if place < 0 {
		g.extras.Rare++
		return
	}
	if g.extras.Missed == nil {
		g.extras.Missed = map[string]int64{}
	}
	g.extras.Missed[g.attributes[place].Field]++
}

// addValue stores v in an attribute's column. It returns false if v does not fit, or if
// the row has a value there already.
func (g *gatherer) addValue(place int, row int32, v schemas.Value) bool {
	c, kind := &g.columns[firstAttribute+place], g.attributes[place].Type
	if n := c.len(); n > 0 && c.rowOf(n-1) == int(row) {
		return false
	}
	if v.Kind() != kind || kind == schemas.Time || kind == schemas.Date {
		g.scratch = g.scratch[:0]
		fitted, ok := typing.Fit(v, kind, &g.scratch)
		if !ok {
			return false
		}
		v = fitted
	}
	switch {
	case kind >= schemas.Text:
		c.putBytes(row, v.Data())
	case kind == schemas.Float:
		c.putWord(row, int64(math.Float64bits(v.Float())))
	case v.Bool():
		c.putWord(row, 1)
	default:
		c.putWord(row, v.Int())
	}
	return true
}
