package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shapeloom/shapeloom/internal/decode/field"
	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
)

var (
	errWire = errors.New("the Protobuf message has invalid wire-format data: it is damaged, or another schema wrote it")
	errDeep = fmt.Errorf("the Protobuf message nests more than %d deep", jsonscan.MaxDepth)
)

// occurrence is one value on the wire. A member may have any number, in any order: the last
// holds of a scalar, those of a message merge, and those of a list are its elements.
type occurrence struct {
	member *member
	bits   uint64
	data   []byte
}

// reader reads one message. After its first error it finds no more values.
type reader struct {
	// stack has the occurrences of the message that is being read, above those of its parents.
	stack  []occurrence
	arena  *field.Arena
	budget field.Budget
	err    error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// push puts on the stack, and returns in the order of t's members, what the parts of one message hold.
func (r *reader) push(t *messageType, parts []occurrence, depth int) []occurrence {
	if depth > jsonscan.MaxDepth && len(parts) > 0 {
		r.fail(errDeep)
	}
	start := len(r.stack)
	for i := range parts {
		r.scan(t, parts[i].data)
	}
	found := r.stack[start:]
	for i := 1; i < len(found); i++ {
		if a, b := found[i-1].member, found[i].member; a != b && a.position >= b.position {
			return r.arrange(found, depth)
		}
	}
	return found
}

// arrange sorts occurrences by member, and drops those that another member of their oneof replaces.
func (r *reader) arrange(found []occurrence, depth int) []occurrence {
	slices.SortStableFunc(found, func(a, b occurrence) int { return cmp.Compare(a.member.position, b.member.position) })
	kept := found[:0]
	for _, o := range found {
		for n := len(kept) - 1; n >= 0 && kept[n].member != o.member && kept[n].member.position == o.member.position; n-- {
			r.check(kept[n:], depth)
			kept = kept[:n]
		}
		kept = append(kept, o)
	}
	return kept
}

// check looks for damage in values that have been replaced, and so will not be read.
func (r *reader) check(replaced []occurrence, depth int) {
	start := len(r.stack)
	for i := range replaced {
		if t := replaced[i].member.message; t != nil {
			r.check(r.push(t, replaced[i:i+1], depth+1), depth+1)
			r.stack = r.stack[:start]
		}
	}
}

// cut splits off the occurrences of m that found starts with.
func cut(found []occurrence, m *member) (own, rest []occurrence) {
	n := 0
	for n < len(found) && found[n].member == m {
		n++
	}
	return found[:n], found[n:]
}

// scan pushes the occurrences in data. One with the wrong wire type counts as an unknown field.
func (r *reader) scan(t *messageType, data []byte) {
	for len(data) > 0 && r.err == nil {
		number, wire, tagSize := protowire.ConsumeTag(data)
		if tagSize < 0 || number > protowire.MaxValidNumber {
			r.fail(errWire)
			return
		}
		var size int
		switch m := t.member(number); {
		case m != nil && wire == m.wire:
			size = r.scanValue(m, data[tagSize:])
		case m != nil && wire == protowire.BytesType && m.isList && m.message == nil:
			size = r.scanPacked(m, data[tagSize:])
		default:
			size = protowire.ConsumeFieldValue(number, wire, data[tagSize:])
			r.stack = append(r.stack, occurrence{member: &t.unknown, data: data[:tagSize+max(size, 0)]})
		}
		if size < 0 {
			r.fail(errWire)
			return
		}
		data = data[tagSize+size:]
	}
}

// scanValue pushes the value that data starts with, and returns its size, which is negative if it is damaged.
func (r *reader) scanValue(m *member, data []byte) (size int) {
	r.stack = append(r.stack, occurrence{})
	o := &r.stack[len(r.stack)-1]
	o.member = m
	switch m.wire {
	case protowire.VarintType:
		o.bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		o.bits, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		o.bits = uint64(bits)
	case protowire.StartGroupType:
		o.data, size = protowire.ConsumeGroup(m.number, data)
	default:
		o.data, size = protowire.ConsumeBytes(data)
		if m.strict && !utf8.Valid(o.data) {
			r.fail(fmt.Errorf("field %s contains invalid UTF-8", m.descriptor.FullName()))
		}
	}
	return size
}

// scanPacked is scanValue for a packed list.
func (r *reader) scanPacked(m *member, data []byte) int {
	packed, size := protowire.ConsumeBytes(data)
	for len(packed) > 0 {
		n := r.scanValue(m, packed)
		if n < 0 {
			return n
		}
		packed = packed[n:]
	}
	return size
}
