package segment

import (
	"context"
	"encoding/json/jsontext"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shapeloom/shapeloom/schemas"
)

var cursors = sync.Pool{New: func() any { return new(Cursor) }}

// Cursor reads the rows of one leaf at a time, and loads each column when it is first
// asked for. It serves one goroutine. What it returns is valid until the next Seek or Close.
type Cursor struct {
	r   *Reader
	ctx context.Context //nolint:containedctx // Seek's, for the reads that it puts off
	gap int64
	// last is the leaf beyond which nothing is read ahead.
	last int
	// fields are the attributes wanted, or nil for all; attributes are their places, and
	// columns is all that Row loads.
	fields     []string
	attributes []int
	columns    []int

	group, leaf, rows int
	chunks            []chunk
	sources           []source
	boxes             []schemas.Box
	whole             bool // Row's columns are loaded
	retyping          bool // values from _extra get their types back

	missing          []int
	scratch, printed []byte
	extras           jsontext.Decoder
}

// Cursor returns a cursor whose rows have only those attributes, or all if fields is nil.
func (r *Reader) Cursor(fields []string) *Cursor {
	c, _ := cursors.Get().(*Cursor)
	c.r, c.gap, c.fields, c.attributes = r, r.file.Gap(), fields, c.attributes[:0]
	c.columns, c.retyping, c.last = append(c.columns[:0], geometryColumn), false, math.MaxInt
	for i, a := range r.attributes {
		if c.wants(a.Field) {
			c.attributes, c.columns = append(c.attributes, i), append(c.columns, firstAttribute+i)
		}
	}
	for column := range trailingColumns {
		if column != extraColumn || c.wantsExtras() {
			c.columns = append(c.columns, r.trailing(column))
		}
	}
	c.sources = resize(c.sources, r.trailing(trailingColumns))
	for i := range c.sources {
		c.sources[i].via, c.sources[i].windowAt = i, extent{}
	}
	return c
}

// StopAt says that no later leaf will be wanted, so that c does not read ahead into them.
func (c *Cursor) StopAt(leaf int) { c.last = leaf }

func (c *Cursor) wants(field string) bool { return c.fields == nil || slices.Contains(c.fields, field) }

func (c *Cursor) wantsExtras() bool { return c.fields == nil || len(c.fields) > 0 }

// Close gives the cursor's buffers to the next cursor. Call it once.
func (c *Cursor) Close() {
	c.r, c.ctx, c.chunks = nil, nil, nil
	cursors.Put(c)
}

// Seek moves to a leaf and loads its rows' boxes. ctx also governs the leaf's later reads.
func (c *Cursor) Seek(ctx context.Context, group, leaf int) error {
	if err := c.seek(ctx, group, leaf); err != nil {
		return err
	}
	if err := c.load(boxColumn, boxColumn+1, boxColumn+2, boxColumn+3); err != nil {
		return err
	}
	c.boxes = resize(c.boxes, c.rows)
	edges := (*[4]source)(c.sources[boxColumn:])
	if _, boxed := edges[0].slot(0); !boxed { // then no row of the group has a box
		for i := range c.boxes {
			c.boxes[i] = schemas.NoBox()
		}
		return nil
	}
	xmin, ymin, xmax, ymax := edges[0].words(), edges[1].words(), edges[2].words(), edges[3].words()
	for i := range c.boxes {
		b := &c.boxes[i]
		b.MinX, b.MinY, b.MaxX, b.MaxY = edge(xmin[i]), edge(ymin[i]), edge(xmax[i]), edge(ymax[i])
	}
	return nil
}

// SeekWhole is Seek for a leaf from which rows are likely to be read. It loads their
// columns at once, and measures the geometries, which is quicker than decoding bbox too.
func (c *Cursor) SeekWhole(ctx context.Context, group, leaf int) error {
	if err := c.seek(ctx, group, leaf); err != nil {
		return err
	}
	if err := c.loadWhole(); err != nil {
		return err
	}
	c.boxes = resize(c.boxes, c.rows)
	for i := range c.boxes {
		box, err := schemas.NoBox(), error(nil)
		if wkb := c.sources[geometryColumn].bytes(i); wkb != nil {
			box, err = schemas.BoxOf(wkb)
		}
		if err != nil {
			return c.r.damaged(group, geometryColumn, err)
		}
		c.boxes[i] = box
	}
	return nil
}

// loadWhole loads the columns that Row reads.
func (c *Cursor) loadWhole() error {
	if c.whole {
		return nil
	}
	err := c.load(c.columns...)
	c.whole = err == nil
	return err
}

func (c *Cursor) seek(ctx context.Context, group, leaf int) error {
	c.boxes, c.whole = c.boxes[:0], false
	leaves, err := c.r.Leaves(group)
	if err != nil {
		return err
	}
	c.ctx, c.group, c.leaf, c.rows, c.chunks = ctx, group, leaf, int(leaves[leaf].Rows), c.r.groups[group].chunks
	for i := range c.sources {
		c.sources[i].loaded = false
	}
	return ctx.Err()
}

// Boxes returns the box of each row of the leaf, or NoBox for a null or empty geometry.
// After Seek they are rounded outward to float32.
func (c *Cursor) Boxes() []schemas.Box { return c.boxes }

// Geometry returns the WKB of a row of the leaf, or nil for a null geometry.
func (c *Cursor) Geometry(i int) ([]byte, error) {
	s, err := c.source(geometryColumn)
	if err != nil {
		return nil, err
	}
	return s.bytes(i), nil
}

// Timestamp returns the time of a row's record, in milliseconds since 1970.
func (c *Cursor) Timestamp(i int) (int64, error) {
	s, err := c.source(c.r.trailing(timestampColumn))
	if err != nil {
		return 0, err
	}
	return s.word(i) / microsPerMilli, nil
}

func (c *Cursor) source(column int) (s *source, err error) {
	s = &c.sources[column]
	if !s.loaded {
		err = c.load(column)
	}
	return s, err
}

// Row reads a row of the leaf into dst, reusing its attributes. They come in column order,
// without nulls. Values from _extra are among them, as JSON, and last if they have no column.
func (c *Cursor) Row(i int, dst *schemas.Row) error {
	if err := c.loadWhole(); err != nil {
		return err
	}
	trailing := (*[trailingColumns]source)(c.sources[c.r.trailing(0):])
	dst.Geometry, dst.Attributes = c.sources[geometryColumn].bytes(i), dst.Attributes[:0]
	dst.Key, dst.Partition, dst.Row = trailing[keyColumn].bytes(i), int32(trailing[partitionColumn].word(i)), int32(trailing[rowColumn].word(i))
	dst.Offset, dst.Timestamp = schemas.Offset(trailing[offsetColumn].word(i)), trailing[timestampColumn].word(i)/microsPerMilli
	for _, place := range c.attributes {
		s, a := &c.sources[firstAttribute+place], &c.r.attributes[place]
		if slot, ok := s.slot(i); ok {
			dst.Attributes = append(dst.Attributes, schemas.Attribute{Name: a.Field, Value: s.from.value(slot, a.Type)})
		}
	}
	if !c.wantsExtras() || trailing[extraColumn].bytes(i) == nil {
		return nil
	}
	if err := c.putBack(trailing[extraColumn].bytes(i), dst); err != nil {
		return c.r.damaged(c.group, c.r.trailing(extraColumn), err)
	}
	return nil
}

func (v *values) value(i int, kind schemas.Kind) schemas.Value {
	switch kind {
	case schemas.Bool:
		return schemas.BoolValue(v.words[i] != 0)
	case schemas.Int:
		return schemas.IntValue(v.words[i])
	case schemas.Float:
		return schemas.FloatValue(math.Float64frombits(uint64(v.words[i])))
	case schemas.Time:
		return schemas.TimeValue(time.UnixMicro(v.words[i]))
	case schemas.Date:
		return schemas.DateValue(int32(v.words[i]))
	case schemas.Text:
		return schemas.TextValue(v.bytes(i))
	case schemas.JSON:
		return schemas.JSONValue(v.bytes(i))
	default:
		return schemas.BytesValue(v.bytes(i))
	}
}

// Scan calls visit for every row, in stored order, and reads each row group in one piece.
// Scalars from _extra have their kinds, so that writing the row again moves them into any
// column that they fit. The row is valid only during the call.
func (r *Reader) Scan(ctx context.Context, visit func(*schemas.Row) error) error {
	c := r.Cursor(nil)
	defer c.Close()
	c.retyping = true
	var row schemas.Row
	return c.eachLeaf(func(group, leaf int) error {
		err := c.seek(ctx, group, leaf)
		for i := 0; err == nil && i < c.rows; i++ {
			err = c.Row(i, &row)
			if err == nil {
				err = visit(&row)
			}
		}
		return err
	})
}

// eachLeaf calls visit for every leaf, with c set to read whole row groups.
func (c *Cursor) eachLeaf(visit func(group, leaf int) error) error {
	c.gap = math.MaxInt64
	for group := range c.r.groups {
		leaves, err := c.r.Leaves(group)
		for leaf := 0; err == nil && leaf < len(leaves); leaf++ {
			err = visit(group, leaf)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
