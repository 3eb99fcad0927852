package geoparquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/shapeloom/shapeloom/schemas"
)

var errFewValues = errors.New("a column has too few values")

// rowReader puts rows together from the columns of one row group.
type rowReader struct {
	cursors []cursor
	// scratch holds what the current row's values refer to, if that is not a page.
	scratch []byte
	// err is the first fault. After it, every value reads as null.
	err  error
	null parquet.Value
}

func newRowReader(group parquet.RowGroup) *rowReader {
	r := &rowReader{}
	for _, chunk := range group.ColumnChunks() {
		r.cursors = append(r.cursors, cursor{chunk: chunk})
	}
	return r
}

func (r *rowReader) close() {
	for i := range r.cursors {
		r.cursors[i].close()
	}
}

// peek returns a leaf's next value, which past the end is null and starts a row.
func (r *rowReader) peek(leaf int) *parquet.Value {
	c := &r.cursors[leaf]
	if c.at == len(c.values) {
		if err := c.refill(); err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = cmp.Or(r.err, err)
			}
			return &r.null
		}
	}
	return &c.values[c.at]
}

func (r *rowReader) next(leaf int) *parquet.Value {
	c := &r.cursors[leaf]
	if c.at == len(c.values) && r.peek(leaf) == &r.null {
		r.err = cmp.Or(r.err, errFewValues)
		return &r.null
	}
	c.at++
	return &c.values[c.at-1]
}

// skipBelow passes over n if it is not defined to that level, being null or an empty list.
func (r *rowReader) skipBelow(n *node, level int) bool {
	if level == 0 || r.peek(n.first).DefinitionLevel() >= level {
		return false
	}
	for leaf := n.first; leaf < n.end; leaf++ {
		r.next(leaf)
	}
	return true
}

// more reports whether a list goes on after the element just read.
func (r *rowReader) more(list *node) bool {
	return r.peek(list.first).RepetitionLevel() >= list.repeated && r.err == nil
}

// value reads n. What is nested becomes JSON.
func (r *rowReader) value(n *node) schemas.Value {
	if n.kind == leafNode {
		if v := r.next(n.first); !v.IsNull() {
			value, err := n.convert(v)
			if err != nil {
				r.err = cmp.Or(r.err, fmt.Errorf("column %s: %w", n.name, err))
			}
			return value
		}
		return schemas.Value{}
	}
	if r.skipBelow(n, n.present) {
		return schemas.Value{}
	}
	start := len(r.scratch)
	r.writeJSON(n)
	return schemas.JSONValue(r.scratch[start:])
}

// writeJSON appends n to scratch.
func (r *rowReader) writeJSON(n *node) {
	switch {
	case n.kind == leafNode:
		r.scratch = r.value(n).AppendJSON(r.scratch)
	case r.skipBelow(n, n.present):
		r.scratch = append(r.scratch, "null"...)
	case n.kind == structNode:
		for i, field := range n.children {
			r.scratch = append(r.scratch, "{,"[min(i, 1)])
			r.scratch = append(schemas.StringValue(field.name).AppendJSON(r.scratch), ':')
			r.writeJSON(field)
		}
		r.scratch = append(r.scratch, '}')
	default:
		r.writeElements(n)
	}
}

func (r *rowReader) writeElements(n *node) {
	brackets, element := "[]", n.children[0]
	if n.kind == mapNode {
		brackets = "{}"
	}
	r.scratch = append(r.scratch, brackets[0])
	for more := !r.skipBelow(n, n.filled); more; {
		if n.kind == mapNode {
			key := r.value(element.children[0])
			if key.Kind() != schemas.Text {
				key = schemas.TextValue(key.AppendText(nil))
			}
			r.scratch = append(key.AppendJSON(r.scratch), ':')
			r.writeJSON(element.children[1])
		} else {
			r.writeJSON(element)
		}
		more = r.more(n)
		if more {
			r.scratch = append(r.scratch, ',')
		}
	}
	r.scratch = append(r.scratch, brackets[1])
}
