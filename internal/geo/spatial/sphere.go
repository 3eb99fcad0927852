package spatial

import (
	"math"

	"github.com/shapeloom/shapeloom/schemas"
)

// earthRadius is the mean radius of the WGS 84 ellipsoid, in metres.
const earthRadius = 6371008.8

const (
	radians = math.Pi / 180
	// micrometre is more than rounding can move a distance on the globe.
	micrometre = 1e-6
)

// sphere measures great-circle distances. A shape's edges are straight in
// longitude and latitude, as in GeoJSON: unlike great-circle arcs they never
// leave the shape's box, so the distance to a box is a true bound.
type sphere struct {
	Point
	sin, cos float64 // of the latitude
}

func newSphere(p Point) *sphere {
	return &sphere{Point{wrap(p.X), p.Y}, math.Sin(p.Y * radians), cosLatitude(p.Y)}
}

// wrap brings degrees into -180..180.
func wrap(degrees float64) float64 {
	if math.Abs(degrees) <= turn/2 {
		return degrees
	}
	return math.Remainder(degrees, turn)
}

// latitude takes what lies beyond a pole to be at the pole.
func latitude(y float64) float64 { return max(-90, min(y, 90)) }

// cosLatitude is exactly 0 at the poles.
func cosLatitude(y float64) float64 { return math.Sin((90 - math.Abs(y)) * radians) }

func (s *sphere) toPoint(p Point) float64 { return s.to(wrap(p.X-s.X), latitude(p.Y)) }

// to returns the distance to latitude y, east degrees of longitude away.
func (s *sphere) to(east, y float64) float64 {
	haversine := func(east, north float64) float64 {
		a, b := math.Sin(north*(radians/2)), math.Sin(east*(radians/2))
		return a*a + s.cos*cosLatitude(y)*b*b
	}
	if h := haversine(east, y-s.Y); h <= 0.5 {
		return 2 * earthRadius * math.Asin(math.Sqrt(h))
	}
	// The arcsine loses digits on the far side, so measure from the antipode.
	return earthRadius * (math.Pi - 2*math.Asin(math.Sqrt(haversine(turn/2-east, y+s.Y))))
}

func (s *sphere) nearest(b schemas.Box) float64 {
	south, north := latitude(b.MinY), latitude(b.MaxY)
	// At any latitude, the box's nearest point is on its nearest meridian.
	var distance float64
	switch east := s.longitudeGap(b); {
	case east == 0:
		distance = max(south-s.Y, 0, s.Y-north) * radians * earthRadius
	case east < 90:
		foot := math.Atan2(s.sin, s.cos*math.Cos(east*radians)) / radians
		distance = s.to(east, max(south, min(foot, north)))
	default:
		distance = min(s.to(east, south), s.to(east, north))
	}
	return max(0, distance-micrometre)
}

// longitudeGap returns the degrees to b's nearest meridian, either way round.
func (s *sphere) longitudeGap(b schemas.Box) float64 {
	x, _ := b.Center()
	return max(0, math.Abs(wrap(x-s.X))-(b.MaxX/2-b.MinX/2))
}

// roughly is the haversine formula with a lower bound for each function in it.
func (s *sphere) roughly(b schemas.Box) float64 {
	sin := func(x float64) float64 { return x - x*x*x*(1.0/6) }
	below, above := latitude(b.MinY)-s.Y, s.Y-latitude(b.MaxY)
	north, east := sin(max(below, 0, above)*(radians/2)), sin(s.longitudeGap(b)*(radians/2))
	cos := max(0, s.cos+min(below, above)*radians)
	return 2*earthRadius*math.Sqrt(north*north+s.cos*cos*east*east) - micrometre
}

func (s *sphere) furthest(b schemas.Box) float64 {
	antipode := sphere{Point{s.X + turn/2, -s.Y}, -s.sin, s.cos}
	return math.Pi*earthRadius - antipode.nearest(b) + micrometre
}

func (s *sphere) enclosedBy(f *Figure) bool {
	return f.encloses(s.Point) || f.encloses(Point{s.X + turn, s.Y}) || f.encloses(Point{s.X - turn, s.Y})
}

// toEdge halves e until each piece is too far away to matter, or so short that
// the distance along it has one minimum.
func (s *sphere) toEdge(e edge, limit float64) float64 {
	const short, endless = 0.5, 4 * turn // degrees
	b := e.box()
	if s.nearest(b) >= limit {
		return limit
	}
	size := max(b.MaxX-b.MinX, b.MaxY-b.MinY)
	if size > endless { // not degrees at all, and halving would take for ever
		return min(limit, s.toPoint(e.a), s.toPoint(e.b))
	}
	if size > short {
		middle := e.at(0.5)
		limit = min(limit, s.toPoint(middle))
		return s.toEdge(edge{middle, e.b}, s.toEdge(edge{e.a, middle}, limit))
	}
	limit = min(limit, s.toPoint(e.a), s.toPoint(e.b))
	if s.slope(e, 0) >= 0 || s.slope(e, 1) <= 0 {
		return limit
	}
	if e.meets(edge{s.Point, s.Point}) {
		return 0
	}
	low, high := 0.0, 1.0
	for range 40 {
		if t := (low + high) / 2; s.slope(e, t) < 0 {
			low = t
		} else {
			high = t
		}
	}
	return min(limit, s.toPoint(e.at(low)))
}

// slope has the sign of the change in distance, at fraction t of the way along e.
func (s *sphere) slope(e edge, t float64) float64 {
	p := e.at(t)
	sin, cos := math.Sincos(p.Y * radians)
	halfSin, halfCos := math.Sincos(wrap(p.X-s.X) * (radians / 2))
	return (e.b.Y-e.a.Y)*(math.Sin((p.Y-s.Y)*radians)/2-s.cos*sin*halfSin*halfSin) +
		(e.b.X-e.a.X)*s.cos*cos*halfSin*halfCos
}

func (e edge) at(t float64) Point { return Point{e.a.X + t*(e.b.X-e.a.X), e.a.Y + t*(e.b.Y-e.a.Y)} }
