package spatial

import (
	"math"
	"math/big"

	"github.com/shapeloom/shapeloom/schemas"
)

// edge is the straight line from a to b, which may be one point.
type edge struct{ a, b Point }

func (e edge) box() schemas.Box { return e.a.box().Union(e.b.box()) }

// side returns 1 if p lies to the left of e, -1 if to the right and 0 if in
// line with it. The answer is exact.
func (e edge) side(p Point) int {
	// The conversions forbid a fused multiply-add, which the bound does not cover.
	left := float64((e.a.X - p.X) * (e.b.Y - p.Y))
	right := float64((e.a.Y - p.Y) * (e.b.X - p.X))
	const roundoff, underflow = 0x1p-51, 0x1p-1000
	switch doubt := roundoff*(math.Abs(left)+math.Abs(right)) + underflow; {
	case left-right > doubt:
		return 1
	case right-left > doubt:
		return -1
	case e.a == e.b, (e.a.X == p.X || e.b.Y == p.Y) && (e.a.Y == p.Y || e.b.X == p.X):
		return 0
	}
	return exactProduct(e.a.X, p.X, e.b.Y, p.Y).Cmp(exactProduct(e.a.Y, p.Y, e.b.X, p.X))
}

// exactProduct returns (a-b)(c-d).
func exactProduct(a, b, c, d float64) *big.Float {
	const bits = 2 * 2100 // a float64 spans 2,098 binary places
	difference := func(x, y float64) *big.Float {
		return new(big.Float).SetPrec(bits).Sub(big.NewFloat(x), big.NewFloat(y))
	}
	product := difference(a, b)
	return product.Mul(product, difference(c, d))
}

// meets reports whether e and o share a point.
func (e edge) meets(o edge) bool {
	return e.box().Intersects(o.box()) && e.side(o.a)*e.side(o.b) <= 0 && o.side(e.a)*o.side(e.b) <= 0
}

// meetsBox reports whether e and b share a point.
func (e edge) meetsBox(b schemas.Box) bool {
	own := e.box()
	if !own.Intersects(b) {
		return false
	}
	// Of the part of b that e can reach, two corners lie furthest to either side.
	p := Point{max(b.MinX, own.MinX), max(b.MinY, own.MinY)}
	q := Point{min(b.MaxX, own.MaxX), min(b.MaxY, own.MaxY)}
	if (e.a.X < e.b.X) == (e.a.Y < e.b.Y) {
		p.Y, q.Y = q.Y, p.Y
	}
	return e.side(p)*e.side(q) <= 0
}

// passesRightOf reports whether a ray from p to the right crosses e.
func (e edge) passesRightOf(p Point) bool {
	return (e.a.Y > p.Y) != (e.b.Y > p.Y) && (e.side(p) > 0) == (e.b.Y > p.Y)
}
