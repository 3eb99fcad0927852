package geometry

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/bits"
)

// The flags that EWKB sets in a type code.
const (
	flagZ    = 1 << 31
	flagM    = 1 << 30
	flagSRID = 1 << 29
)

// AppendWKB checks ISO WKB or EWKB of either byte order and appends it as
// little-endian ISO WKB. It returns the SRID too, or 0 if there is none.
func AppendWKB(dst, wkb []byte) ([]byte, int, error) {
	if _, err := Inspect(wkb); err == nil {
		return append(dst, wkb...), 0, nil
	}
	r := wkbReader{rest: wkb}
	out := r.geometry(dst, 0)
	if r.err == nil && len(r.rest) > 0 {
		r.err = errTrailing
	}
	if r.err == nil {
		_, r.err = Inspect(out[len(dst):])
	}
	if r.err != nil {
		return dst, 0, r.err
	}
	return out, r.srid, nil
}

// AppendText reads WKT, EWKT or WKB in hex, as AppendWKT and AppendWKB do. Hex
// may start with the \x of PostgreSQL or the 0x of MySQL.
func AppendText(dst, text []byte) ([]byte, int, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || text[0] != '0' && text[0] != '\\' {
		return AppendWKT(dst, text)
	}
	if len(text) > 1 && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	// The raw bytes go at the end of dst, and their transcoding is moved over them.
	raw, err := hex.AppendDecode(dst, text)
	if err != nil {
		return dst, 0, fmt.Errorf("%.24q is neither WKT nor WKB in hex", text)
	}
	both, srid, err := AppendWKB(raw, raw[len(dst):])
	return append(both[:len(dst)], both[len(raw):]...), srid, err
}

// wkbReader changes byte order and headers, and leaves the checking to Inspect.
// It writes no more than it has read, whatever the counts claim.
type wkbReader struct {
	rest []byte
	swap bool
	dims dims
	srid int
	err  error
}

func (r *wkbReader) fail(err error) {
	if r.err == nil {
		r.err, r.rest = err, nil
	}
}

func (r *wkbReader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail(errShort)
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *wkbReader) uint32() uint32 {
	switch b := r.take(countSize); {
	case b == nil:
		return 0
	case r.swap:
		return bits.ReverseBytes32(le.Uint32(b))
	default:
		return le.Uint32(b)
	}
}

func (r *wkbReader) header() (kind uint32, d dims) {
	order := r.take(1)
	if order != nil && order[0] > littleEndian {
		r.fail(fmt.Errorf("WKB starts with byte 0 or 1, not %d", order[0]))
	}
	r.swap = order != nil && order[0] != littleEndian
	code := r.uint32()
	kind, d = splitCode(code &^ (flagZ | flagM | flagSRID))
	if kind < typePoint || kind > typeCollection || d > hasZ|hasM {
		r.fail(unknownType(code &^ (flagZ | flagM | flagSRID)))
	}
	if code&flagZ != 0 {
		d |= hasZ
	}
	if code&flagM != 0 {
		d |= hasM
	}
	if code&flagSRID != 0 {
		srid := max(int(int32(r.uint32())), 0)
		if r.srid != 0 && srid != 0 && srid != r.srid {
			r.fail(errors.New("the parts of the EWKB have different SRIDs"))
		}
		r.srid = max(r.srid, srid)
	}
	return kind, d
}

func (r *wkbReader) geometry(dst []byte, depth int) []byte {
	kind, d := r.header()
	if depth == 0 {
		r.dims = d
	}
	if kind == typeCollection && depth >= MaxDepth {
		r.fail(errDeep)
	}
	if depth > MaxDepth+1 {
		r.fail(errDeep)
	}
	if r.err != nil {
		return dst
	}
	dst = appendHeader(dst, kind, r.dims)
	body := len(dst)
	if kind == typePoint {
		dst = r.vertices(dst, 1, d)
		if r.err == nil && isEmptyPoint(dst[body:]) {
			return appendEmpty(dst[:body], kind, r.dims)
		}
	} else {
		dst = r.members(dst, kind, d, depth)
		if len(dst) == body+countSize {
			return dst
		}
	}
	// GEOS gives an empty member dimensions of its own, so only the others must agree.
	if d != r.dims {
		r.fail(errMixed)
	}
	return dst
}

func (r *wkbReader) members(dst []byte, kind uint32, d dims, depth int) []byte {
	count := r.uint32()
	dst = le.AppendUint32(dst, count)
	if kind == typeLineString {
		return r.vertices(dst, count, d)
	}
	for ; count > 0 && r.err == nil; count-- {
		if kind == typePolygon {
			dst = r.members(dst, typeLineString, d, depth)
		} else {
			dst = r.geometry(dst, depth+1)
		}
	}
	return dst
}

func (r *wkbReader) vertices(dst []byte, count uint32, d dims) []byte {
	floats := r.take(uint64(count) * uint64(d.vertexSize()))
	if !r.swap {
		return append(dst, floats...)
	}
	for ; len(floats) > 0; floats = floats[floatSize:] {
		dst = le.AppendUint64(dst, bits.ReverseBytes64(le.Uint64(floats)))
	}
	return dst
}
