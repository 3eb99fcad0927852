package spatial

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

func figure(t *testing.T, wkt string) *Figure {
	t.Helper()
	wkb, _, err := geometry.AppendWKT(nil, []byte(wkt))
	f := new(Figure)
	if err == nil {
		err = f.Load(wkb)
	}
	if err != nil {
		t.Fatalf("%s: %v", wkt, err)
	}
	return f
}

func box(x1, y1, x2, y2 float64) schemas.Box {
	return schemas.Box{MinX: x1, MinY: y1, MaxX: x2, MaxY: y2}
}

// validShape draws from a grid so small that shapes often just touch.
func validShape(r *rand.Rand) geom.Geometry {
	points := func(n int, closed bool) string {
		var list []string
		for range n {
			list = append(list, fmt.Sprint(r.IntN(9), r.IntN(9)))
		}
		if closed {
			list = append(list, list[0])
		}
		return "(" + strings.Join(list, ",") + ")"
	}
	for {
		wkt := []string{
			"POINT" + points(1, false),
			"MULTIPOINT" + points(3, false),
			"LINESTRING" + points(3, false),
			"MULTILINESTRING(" + points(2, false) + "," + points(2, false) + ")",
			"POLYGON(" + points(4, true) + ")",
			"POLYGON((0 0,8 0,8 8,0 8,0 0)," + points(4, true) + ")",
			"MULTIPOLYGON((" + points(3, true) + "),(" + points(3, true) + "))",
			"GEOMETRYCOLLECTION(POLYGON(" + points(3, true) + "),POINT" + points(1, false) + ",POLYGON(" + points(3, true) + "))",
		}[r.IntN(8)]
		if g, err := geom.UnmarshalWKT(wkt); err == nil {
			return g
		}
	}
}

func checkRelation(t *testing.T, region Region, f *Figure, want bool, about string) {
	t.Helper()
	if got := region.Meets(f); got != want {
		t.Fatalf("%s: meets = %v", about, got)
	}
	if got := region.Relate(f.Box); got == Outside && want || got == Inside && !want {
		t.Fatalf("%s: meets = %v, but the box's relation is %d", about, want, got)
	}
}

func TestPlaneAgreesWithSimplefeatures(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		a, b := validShape(r), validShape(r)
		fa, fb := figure(t, a.AsText()), figure(t, b.AsText())
		about := a.AsText() + " and " + b.AsText()
		checkRelation(t, Space{}.Figure(fa), fb, geom.Intersects(a, b), about)
		checkRelation(t, Space{}.Window(fa.Box), fb, geom.Intersects(a.Envelope().AsGeometry(), b), "box of "+about)

		p := Point{float64(r.IntN(24))/2 - 2, float64(r.IntN(24))/2 - 2}
		ruler := Space{}.From(p)
		want, _ := geom.Distance(geom.XY(p).AsPoint().AsGeometry(), b)
		if got := ruler.To(fb); math.Abs(got-want) > 1e-12 || ruler.AtLeast(fb.Box) > got {
			t.Fatalf("%v to %s = %v, at least %v, want %v", p, b.AsText(), got, ruler.AtLeast(fb.Box), want)
		}
		radius := r.Float64() * 8
		checkRelation(t, ruler.Within(radius), fb, want <= radius, fmt.Sprint(radius, " round ", p, b.AsText()))
	}
}

func TestSideIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	difference := func(a, b float64) *big.Rat {
		return new(big.Rat).Sub(new(big.Rat).SetFloat64(a), new(big.Rat).SetFloat64(b))
	}
	for range 5000 {
		scale := []float64{1, 1e-170, 1e170, 1e7}[r.IntN(4)]
		e := edge{Point{r.Float64() * scale, r.Float64() * scale}, Point{r.Float64() * scale, -r.Float64() * scale}}
		p := e.at(r.Float64())
		left := new(big.Rat).Mul(difference(e.b.X, e.a.X), difference(p.Y, e.a.Y))
		right := new(big.Rat).Mul(difference(e.b.Y, e.a.Y), difference(p.X, e.a.X))
		if got, want := e.side(p), left.Cmp(right); got != want {
			t.Fatalf("side of %v from %v = %d, want %d", p, e, got, want)
		}
	}
}

func TestInvalidShapesAreFound(t *testing.T) {
	for wkt, at := range map[string]Point{
		"POLYGON((1 1,1 1,1 1,1 1))":                                    {1, 1},
		"LINESTRING(1 1,1 1)":                                           {1, 1},
		"POLYGON((0 0,4 4,2 2,0 0))":                                    {3, 3},
		"POLYGON((0 0,4 4,4 0,0 4,0 0))":                                {3.5, 2},
		"POLYGON((0 0,1 0,1 1,0 0),(5 5,9 5,9 9,5 5))":                  {7, 5},
		"MULTIPOLYGON(((0 0,4 0,4 4,0 4,0 0)),((1 1,5 1,5 5,1 5,1 1)))": {2, 2},
	} {
		f := figure(t, wkt)
		for _, s := range []Space{{}, {Globe: true, Extent: f.Box}} {
			checkRelation(t, s.Window(at.box()), f, true, wkt)
			checkRelation(t, s.Window(schemas.Plane()), f, true, wkt)
			checkRelation(t, s.Figure(figure(t, fmt.Sprintf("POINT(%v %v)", at.X, at.Y))), f, true, wkt)
			if d := s.From(at).To(f); d != 0 {
				t.Errorf("%v to %s = %v", at, wkt, d)
			}
			if d := s.From(Point{-1, -1}).To(f); !(d > 0) || math.IsInf(d, 0) {
				t.Errorf("-1,-1 to %s = %v", wkt, d)
			}
		}
	}
}

func TestWindowsGoRoundTheGlobe(t *testing.T) {
	globe := Space{Globe: true, Extent: box(-180, -90, 360, 90)}
	for _, c := range []struct {
		west, east float64
		in, out    []float64
	}{
		{170, -170, []float64{170, 175, 180, -180, -170, 185, 190}, []float64{0, 169.9, -169.9, 191}},
		{170, 190, []float64{175, -175, 185}, []float64{0, -169}},
		{-10, 10, []float64{-10, 0, 350, 360}, []float64{11, 349}},
		{350, 10, []float64{-10, 10, 355}, []float64{180, 11}},
		{200, 210, []float64{-155, 205}, []float64{155}},
		{-180, -170, []float64{-180, 185}, []float64{180}},
		{170.1, -170.1, []float64{170.1, -170.1}, []float64{math.Nextafter(170.1, 0), math.Nextafter(-170.1, 0)}},
	} {
		region := globe.Window(box(c.west, -1, c.east, 1))
		for want, xs := range map[bool][]float64{true: c.in, false: c.out} {
			for _, x := range xs {
				checkRelation(t, region, figure(t, fmt.Sprintf("POINT(%v 0)", x)), want, fmt.Sprint(x, " in ", c.west, c.east))
			}
		}
	}
	triangle := globe.Figure(figure(t, "POLYGON((-20 -5,-10 -5,-15 5,-20 -5))"))
	checkRelation(t, triangle, figure(t, "POINT(345 0)"), true, "345 in a triangle round -15")
	if d := globe.From(Point{-15, 0}).To(figure(t, "POLYGON((340 -5,350 -5,345 5,340 -5))")); d != 0 {
		t.Errorf("-15 to a triangle round 345 = %v", d)
	}
}

// arc is the plain reference: the angle between two vectors.
func arc(p, q Point) float64 {
	vector := func(p Point) (x, y, z float64) {
		return math.Cos(p.Y*radians) * math.Cos(p.X*radians), math.Cos(p.Y*radians) * math.Sin(p.X*radians), math.Sin(p.Y * radians)
	}
	a, b, c := vector(p)
	x, y, z := vector(q)
	return earthRadius * math.Atan2(math.Hypot(b*z-c*y, math.Hypot(c*x-a*z, a*y-b*x)), a*x+b*y+c*z)
}

func TestSphereAgreesWithAWalkAlongTheEdge(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	near := func(p Point) Point {
		reach := math.Pow(10, r.Float64()*6-3.5)
		return Point{max(-180, min(p.X+(r.Float64()-0.5)*reach, 360)), latitude(p.Y + (r.Float64()-0.5)*reach)}
	}
	for range 2000 {
		a := near([]Point{{0, 90}, {100, -90}, {180, 0}, {-180, 60}, {10, 45}, {355, -30}}[r.IntN(6)])
		e, from := edge{a, near(a)}, near(a)
		if r.IntN(4) == 0 {
			from = Point{from.X + 180, from.Y * float64(1-2*r.IntN(2))}
		}
		// Walk the edge, then ever more finely round the best step.
		want, furthest, best := math.Inf(1), 0.0, 0.5
		for _, width := range []float64{1, 1e-2, 1e-4, 1e-6, 1e-8} {
			for i, start := 0, best-width/2; i <= 400; i++ {
				at := max(0, min(start+width*float64(i)/400, 1))
				d := arc(from, e.at(at))
				furthest = max(furthest, d)
				if d < want {
					want, best = d, at
				}
			}
		}
		s := newSphere(from)
		got := Ruler{s}.To(&Figure{Parts: []Part{{Points: []Point{e.a, e.b}}}, Box: e.box()})
		if math.Abs(got-want) > 1e-3 {
			t.Fatalf("%v to %v = %v, want %v", from, e, got, want)
		}
		if low, high := max(s.nearest(e.box()), s.roughly(e.box())), s.furthest(e.box()); low > got || high < furthest {
			t.Fatalf("%v to %v is %v to %v, but its box is %v to %v", from, e, got, furthest, low, high)
		}
	}
}
