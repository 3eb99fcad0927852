package geometry

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/text/number"
)

// AppendWKT reads WKT or EWKT, in any letter case, and appends it as WKB. It
// returns the SRID too, or 0 if there is none.
func AppendWKT(dst, text []byte) (wkb []byte, srid int, err error) {
	p := wktParser{text: text}
	srid = p.srid()
	start := p.at
	wkb = p.geometry(dst, 0)
	if p.err != nil && errors.Is(p.err, errAgain) {
		p = wktParser{text: text, at: start, builder: p.builder}
		wkb = p.geometry(dst, 0)
	}
	p.peek()
	if p.at < len(p.text) {
		p.expected("no more text")
	}
	if p.err != nil {
		return dst, 0, p.err
	}
	return wkb, srid, nil
}

// wktParser keeps its first error, and then finds the text at an end.
type wktParser struct {
	builder
	text []byte
	at   int
	err  error
}

func (p *wktParser) fail(err error) {
	if err != nil && p.err == nil {
		p.err, p.text = err, p.text[:p.at]
	}
}

func (p *wktParser) expected(what string) {
	switch {
	case p.err != nil:
	case p.at == len(p.text):
		p.fail(fmt.Errorf("the WKT ends where it needs %s", what))
	default:
		p.fail(fmt.Errorf("the WKT has %.24q where it needs %s", string(p.text[p.at:min(p.at+96, len(p.text))]), what))
	}
}

func (p *wktParser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// accept reads word, in any letter case, if it comes next.
func (p *wktParser) accept(word string) bool {
	p.peek()
	if len(p.text)-p.at < len(word) {
		return false
	}
	for i := range len(word) {
		if c := p.text[p.at+i]; c != word[i] && (c < 'A' || c|0x20 != word[i]|0x20) {
			return false
		}
	}
	p.at += len(word)
	return true
}

// open reads an opening parenthesis and returns true, or EMPTY and returns false.
func (p *wktParser) open() bool {
	if p.peek() == '(' {
		p.at++
		return true
	}
	if !p.accept("EMPTY") {
		p.expected("'(' or EMPTY")
	}
	return false
}

// more reads a comma and returns true, or a closing parenthesis and returns false.
func (p *wktParser) more() bool {
	c := p.peek()
	if c != ',' && c != ')' {
		p.expected("',' or ')'")
		return false
	}
	p.at++
	return c == ','
}

func (p *wktParser) srid() int {
	if p.peek()|0x20 != 's' || !p.accept("SRID") {
		return 0
	}
	if p.accept("=") {
		p.peek()
		digits := p.text[p.at:][:number.JSONLength(p.text[p.at:])]
		srid, err := strconv.ParseInt(string(digits), 10, 32)
		p.at += len(digits)
		if err == nil && p.accept(";") {
			return max(int(srid), 0)
		}
	}
	p.expected("a prefix such as SRID=4326;")
	return 0
}

func (p *wktParser) geometry(dst []byte, depth int) []byte {
	kind := typePoint
	for kind <= typeCollection && !p.accept(typeNames[kind]) {
		kind++
	}
	if kind > typeCollection {
		p.expected("POINT, LINESTRING, POLYGON, a MULTI form of these or GEOMETRYCOLLECTION")
		return dst
	}
	if kind == typeCollection && depth >= MaxDepth {
		p.fail(errDeep)
	}
	for d := hasZ | hasM; d > 0 && p.peek() != '('; d-- {
		if p.accept(dimsTags[d]) {
			p.fail(p.settle(d))
			break
		}
	}
	return p.body(dst, kind, depth)
}

// body reads what follows a type's name.
func (p *wktParser) body(dst []byte, kind uint32, depth int) []byte {
	dst = appendHeader(dst, kind, p.dims)
	switch {
	case kind == typeLineString:
		return p.run(dst, Line)
	case !p.open():
		return appendEmpty(dst, kind, p.dims)
	case kind == typePoint:
		dst = p.vertex(dst)
		if !p.accept(")") {
			p.expected("')'")
		}
		return dst
	}
	start, count := len(dst), uint32(0)
	dst = le.AppendUint32(dst, 0)
	for more := true; more; more = p.more() {
		switch {
		case kind == typePolygon:
			dst = p.run(dst, ringKind(count))
		case kind == typeCollection:
			dst = p.geometry(dst, depth+1)
		case kind == typeMultiPoint && p.peek() != '(' && p.peek()|0x20 != 'e':
			dst = p.vertex(appendHeader(dst, typePoint, p.dims))
		default:
			dst = p.body(dst, memberType(kind), depth+1)
		}
		count++
	}
	le.PutUint32(dst[start:], count)
	return dst
}

func (p *wktParser) run(dst []byte, kind Kind) []byte {
	start := len(dst)
	dst = le.AppendUint32(dst, 0)
	for more := p.open(); more; more = p.more() {
		dst = p.vertex(dst)
	}
	if p.err == nil {
		p.fail(p.endRun(dst, start, kind))
	}
	return dst
}

func (p *wktParser) vertex(dst []byte) []byte {
	n := 0
	for c := p.peek(); n == 0 || c != ',' && c != ')'; n++ {
		f, length := number.Prefix(p.text[p.at:])
		if length == 0 {
			p.expected("a finite number")
			return dst
		}
		dst = appendFloat(dst, f)
		end := p.at + length
		p.at = end
		c = p.peek()
		if p.at == end && c != ',' && c != ')' {
			p.expected("a space, ',' or ')'")
			return dst
		}
	}
	if !p.settled || n != p.dims.ordinates() {
		p.fail(p.settleVertex(n))
	}
	return dst
}
