package geoparquet

import (
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

type nodeKind uint8

const (
	leafNode nodeKind = iota
	structNode
	listNode
	mapNode // a list whose elements are a key and a value
)

// node is a column as its user sees it, without the groups that only make a list.
type node struct {
	kind nodeKind
	name string
	// present is the definition level at which it is not null.
	present int
	// filled is the definition level at which a list has elements, and repeated the
	// repetition level of any but its first.
	filled, repeated int
	// children are a struct's fields, or a list's one element.
	children []*node
	// The leaf columns under it run from first up to end.
	first, end int

	physical parquet.Kind
	convert  converter
}

func logicalType(column *parquet.Column) format.LogicalTypeValue {
	if t := column.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

func newNode(column *parquet.Column) *node {
	if column.Repeated() { // a list as the oldest writers had it
		return newList(listNode, column.Name(), column.MaxDefinitionLevel()-1, column, newElement(column))
	}
	return newElement(column)
}

// newElement describes one value of a column, even if the column is repeated.
func newElement(column *parquet.Column) *node {
	n := &node{name: column.Name(), present: column.MaxDefinitionLevel()}
	if column.Leaf() {
		n.first, n.end, n.physical, n.convert = column.Index(), column.Index()+1, column.Type().Kind(), newConverter(column)
		return n
	}
	if fields := column.Columns(); len(fields) == 1 && fields[0].Repeated() {
		inner := fields[0]
		switch parts := inner.Columns(); logicalType(column).(type) {
		case *format.MapType:
			if len(parts) == 2 && parts[0].Leaf() {
				return newList(mapNode, n.name, n.present, inner, newElement(inner))
			}
		case *format.ListType:
			// Before lists had three levels, the repeated field was the element.
			if len(parts) != 1 || parts[0].Repeated() || inner.Name() == "array" || strings.HasSuffix(inner.Name(), "_tuple") {
				return newList(listNode, n.name, n.present, inner, newElement(inner))
			}
			return newList(listNode, n.name, n.present, inner, newNode(parts[0]))
		}
	}
	for _, field := range column.Columns() {
		n.children = append(n.children, newNode(field))
	}
	n.kind, n.first, n.end = structNode, n.children[0].first, n.children[len(n.children)-1].end
	return n
}

func newList(kind nodeKind, name string, present int, repeated *parquet.Column, element *node) *node {
	return &node{
		kind: kind, name: name, present: present, filled: repeated.MaxDefinitionLevel(), repeated: repeated.MaxRepetitionLevel(),
		children: []*node{element}, first: element.first, end: element.end,
	}
}

func (n *node) isBinary() bool { return n.kind == leafNode && n.physical == parquet.ByteArray }
