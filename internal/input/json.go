package input

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/shapeloom/shapeloom/internal/text/jsonscan"
	"github.com/shapeloom/shapeloom/internal/text/linescan"
)

// jsonSpace includes the record separator of GeoJSON text sequences.
const jsonSpace = " \t\r\n\x1e"

type container uint8

const (
	topLevel container = iota
	array
	collection
)

// objects sends the objects of a JSON file: those at the top level, those in an
// array, and the features of a collection. What is none of these is sent as a
// record of its own, to be rejected.
type objects struct {
	*text
	onDisk bool
	scan   jsonscan.Bounds
	in     container
	// rest[:run] holds whole objects that wait for more. What lies from there to at
	// only separates them from the next.
	run, at int
	// damaged says that the last piece was no whole object.
	damaged bool
	// depth is that of the array that the objects are in.
	depth int
	// inspected is set once the first object has been, and layered once --layer has been found.
	inspected, layered bool
}

func (t *text) sendJSON(ctx context.Context, onDisk bool) error {
	o := &objects{text: t, onDisk: onDisk}
	for {
		if err := o.skipSeparators(); err != nil {
			return err
		}
		if o.at == len(o.rest) {
			break
		}
		crossed, err := o.crossBracket(ctx)
		if err != nil {
			return err
		}
		if crossed {
			continue
		}
		lines, err := o.take(ctx)
		if err != nil {
			return err
		}
		if lines {
			return o.sendRows(ctx, linescan.Lines, isBlank)
		}
	}
	if err := o.flush(ctx); err != nil {
		return err
	}
	if o.in != topLevel && !o.damaged { // damage may have taken the bracket with it, and is stored
		return fmt.Errorf("line %d: the file ends before its closing bracket, so it has been cut short", o.line)
	}
	return nil
}

// skipSeparators blanks the commas between objects, which makes a run of them a sequence.
func (o *objects) skipSeparators() error {
	return o.until(func() bool {
		for ; o.at < len(o.rest); o.at++ {
			if c := o.rest[o.at]; c == ',' {
				o.rest[o.at] = ' '
			} else if strings.IndexByte(jsonSpace, c) < 0 {
				break
			}
		}
		if o.run == 0 {
			o.advance(o.at)
			o.at = 0
		}
		return o.at < len(o.rest)
	})
}

// crossBracket enters or leaves an array or a collection, if one starts or ends here.
func (o *objects) crossBracket(ctx context.Context) (crossed bool, err error) {
	b, next, err := o.findBracket()
	if err != nil || b.length == 0 {
		return false, err
	}
	if err := o.flush(ctx); err != nil {
		return false, err
	}
	if next == collection || o.in == collection {
		err = o.settleCRS(b, next == collection)
	}
	o.advance(b.length)
	o.in, o.depth, o.damaged = next, b.depth, false
	return true, err
}

func (o *objects) findBracket() (b bracket, next container, err error) {
	switch c := o.rest[o.at]; {
	case o.in == topLevel && c == '[':
		return bracket{length: 1}, array, nil
	case o.in == topLevel && c == '{':
		b, err = o.findRows()
		return b, collection, err
	case o.in == array && c == ']':
		b, err = o.readBracket(closeArray)
	case o.in == collection && c == ']':
		b, err = o.readBracket(func(text []byte, atEOF bool) (bracket, bool) { return closeMember(text, atEOF, o.depth) })
	}
	return b, topLevel, err
}

// findRows looks in an object for the array that --layer names, or else for features.
func (o *objects) findRows() (b bracket, err error) {
	// Among several files, the layer is not meant for GeoJSON.
	if layer := o.input.Layer; layer != "" && (o.alone || o.layered || o.format.Name != "geojson") {
		b, err = o.readBracket(func(text []byte, atEOF bool) (bracket, bool) { return openMember(text, atEOF, layer, true) })
		o.layered = o.layered || b.length > 0
		if o.layered || err != nil {
			return b, err
		}
	}
	if o.format.Name == "json" {
		return b, nil
	}
	b, err = o.readBracket(openCollection)
	if b.length > 0 {
		o.format.Name = "geojson"
	}
	return b, err
}

func (o *objects) readBracket(read func(text []byte, atEOF bool) (bracket, bool)) (b bracket, err error) {
	err = o.until(func() (known bool) {
		b, known = read(o.rest[o.at:], o.atEOF)
		return known
	})
	return b, err
}

// take handles the next object, and reports whether the file has one on each line.
// Such a file is cut at line ends, which is faster.
func (o *objects) take(ctx context.Context) (lines bool, err error) {
	var n int
	var whole bool
	err = o.until(func() bool {
		n, whole = o.scan.Object(o.rest[o.at:], o.atEOF)
		return n > 0
	})
	if err != nil {
		return false, err
	}
	if !o.inspected {
		if err := o.inspect(ctx, n); err != nil {
			return false, err
		}
	}
	object, after := o.rest[o.at:o.at+n], bytes.TrimLeft(o.rest[o.at+n:], " \r")
	if whole && o.in == topLevel && !o.layered && bytes.HasPrefix(after, []byte{'\n'}) && bytes.IndexByte(object, '\n') < 0 {
		return true, o.flush(ctx)
	}
	o.damaged = !whole
	if o.damaged || n > o.out.RecordBytes/2 {
		if err := o.flush(ctx); err != nil {
			return false, err
		}
	}
	o.at += n
	o.run = o.at
	if o.damaged || o.run >= o.out.RecordBytes {
		err = o.flush(ctx)
	}
	return false, err
}

// flush sends the run, and moves the window's start to the next object.
func (o *objects) flush(ctx context.Context) (err error) {
	if o.run > 0 {
		if o.records == nil {
			err = o.openStream()
		}
		if err == nil {
			err = o.records.send(ctx, o.line, bytes.TrimRight(o.rest[:o.run], jsonSpace+","), Place{})
		}
	}
	o.advance(o.at)
	o.run, o.at = 0, 0
	return err
}
