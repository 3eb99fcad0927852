package index

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/render/export"
	"github.com/shapeloom/shapeloom/schemas"
)

// Point is a place in the index's CRS. In degrees, X is the longitude.
type Point struct{ X, Y float64 }

// Query chooses rows: those that pass every filter that is set. The zero Query
// chooses them all. Null and empty geometries pass no spatial filter.
//
// Where the CRS is in degrees, distances are metres along a sphere of radius
// 6,371,008.8 m, and a longitude is the same as one 360 degrees away. Otherwise
// distances are in the CRS's unit. A shape's edges are straight in its coordinates.
type Query struct {
	// Window keeps the shapes that have a point in it, its edges included. In
	// degrees, a MinX above MaxX means the strip across 180 degrees.
	Window *schemas.Box
	// Intersects keeps the shapes that share a point with a geometry, given as WKT
	// or as WKB in hex.
	Intersects string
	// Nearest orders the rows by their distance from a point. Set Limit for the k nearest.
	Nearest *Point
	// Within keeps the shapes no further than this from Nearest.
	Within *float64
	// Since and Until keep the rows whose record's time is Since or later, and before Until.
	Since, Until time.Time
	// Columns names the attributes to read. Nil reads all, and an empty slice none.
	// An export shows them in this order, and also takes the names that Origin adds.
	Columns []string
	// Origin makes an export show which record each row came from, as _key,
	// _partition, _offset, _timestamp and _row. A Row always has its Origin.
	Origin bool
	// Limit, if above 0, is the most rows to return.
	Limit int64
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrQuery, fmt.Errorf(format, args...))
}

// search is a query that has been checked against one version.
type search struct {
	*view
	readers *readers
	// region is nil if there is no spatial filter. It does not include radius.
	region spatial.Region
	// onlyWindow is the query's window, if it has no other filter.
	onlyWindow *schemas.Box
	// ruler is nil unless the rows come in order of distance.
	ruler  *spatial.Ruler
	radius float64
	// first and last bound the timestamps, in milliseconds; timed is whether either was given.
	first, last int64
	timed       bool
	limit       int64
	columns     typing.Columns
	// fields are the attributes among columns, or nil for all.
	fields []string
}

func (x *Index) prepare(q Query) (*search, error) {
	s := &search{
		view: x.view.Load(), readers: x.readers, radius: math.Inf(1),
		first: math.MinInt64, last: math.MaxInt64, limit: math.MaxInt64,
	}
	for _, step := range []func(*Query) error{s.setWindow, s.setGeometry, s.setPoint, s.setBounds, s.setColumns} {
		if err := step(&q); err != nil {
			return nil, err
		}
	}
	if q.Window != nil && q.Intersects == "" && !s.timed {
		s.onlyWindow = new(*q.Window)
	}
	return s, nil
}

func (s *search) narrow(r spatial.Region) {
	if s.region != nil {
		r = spatial.All{s.region, r}
	}
	s.region = r
}

func (s *search) setWindow(q *Query) error {
	w := q.Window
	switch {
	case w == nil:
		return nil
	case !finite(w.MinX, w.MinY, w.MaxX, w.MaxY):
		return invalid("the window's edges must be finite numbers")
	case w.MinY > w.MaxY, w.MinX > w.MaxX && !s.space.Globe:
		return invalid("the window %v,%v,%v,%v is inside out: its least edges come first, as in xmin,ymin,xmax,ymax; "+
			"only on a lon/lat index may xmin be above xmax, to cross 180 degrees", w.MinX, w.MinY, w.MaxX, w.MaxY)
	case s.space.Globe && (w.MinY > 90 || w.MaxY < -90):
		return invalid("no latitude lies from %v to %v: give the longitude first", w.MinY, w.MaxY)
	}
	s.narrow(s.space.Window(*w))
	return nil
}

func finite(numbers ...float64) bool {
	return !slices.ContainsFunc(numbers, func(f float64) bool { return math.IsNaN(f) || math.IsInf(f, 0) })
}

func (s *search) setGeometry(q *Query) error {
	if q.Intersects == "" {
		return nil
	}
	var figure spatial.Figure
	wkb, srid, err := geometry.AppendText(nil, []byte(q.Intersects))
	if err == nil {
		err = figure.Load(wkb)
	}
	if err != nil {
		return invalid("the geometry to intersect: %w", err)
	}
	if declared := crs.FromSRID(srid); declared != schemas.Undeclared && declared != s.crs {
		return invalid("the geometry to intersect is in %s and the index in %.40s: transform it first", declared, s.crs)
	}
	s.narrow(s.space.Figure(&figure))
	return nil
}

func (s *search) setPoint(q *Query) error {
	p := q.Nearest
	switch {
	case p == nil && q.Within != nil:
		return invalid("a distance needs a point to be nearest to")
	case p == nil:
		return nil
	case !finite(p.X, p.Y):
		return invalid("the point's coordinates must be finite numbers")
	case s.space.Globe && math.Abs(p.Y) > 90:
		return invalid("%v is not a latitude: give the longitude first", p.Y)
	case q.Within != nil && !(*q.Within >= 0):
		return invalid("the distance must be 0 or more, not %v", *q.Within)
	case q.Within != nil:
		s.radius = *q.Within
	}
	s.ruler = new(s.space.From(spatial.Point(*p)))
	if s.region == nil {
		s.region = spatial.All{} // any row that has a place
	}
	return nil
}

func (s *search) setBounds(q *Query) error {
	roundUp := func(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }
	if !q.Since.IsZero() {
		s.first, s.timed = roundUp(q.Since), true
	}
	if !q.Until.IsZero() {
		s.last, s.timed = roundUp(q.Until)-1, true
	}
	switch {
	case !q.Until.IsZero() && q.Since.After(q.Until):
		return invalid("since (%s) is after until (%s)", q.Since.Format(time.RFC3339), q.Until.Format(time.RFC3339))
	case q.Limit < 0:
		return invalid("the limit cannot be %d", q.Limit)
	case q.Limit > 0:
		s.limit = q.Limit
	}
	return nil
}

func (s *search) setColumns(q *Query) error {
	s.columns = slices.Clip(s.State.Columns)
	if q.Columns != nil {
		s.columns, s.fields = nil, []string{}
	}
	for _, name := range q.Columns {
		if err := s.show(name); err != nil {
			return err
		}
	}
	if q.Origin {
		for _, c := range export.OriginColumns() {
			s.add(c)
		}
	}
	return nil
}

func (s *search) show(name string) error {
	// An attribute that has the name of an origin column goes by its own column's.
	for _, known := range []typing.Columns{export.OriginColumns(), s.State.Columns} {
		for _, c := range known {
			if c.Field == name {
				s.add(c)
				return nil
			}
		}
	}
	if i := slices.IndexFunc(s.State.Columns, func(c schemas.Column) bool { return c.Name == name }); i >= 0 {
		s.add(s.State.Columns[i])
	} else if name != typing.GeometryColumn && (name != export.DistanceColumn || s.ruler == nil) { // those are always shown
		return invalid("no column is named %q: the index has %s", name, describe(s.State.Columns))
	}
	return nil
}

func (s *search) add(c schemas.Column) {
	if slices.Contains(s.columns, c) {
		return
	}
	s.columns = append(s.columns, c)
	if !export.IsOrigin(c) {
		s.fields = append(s.fields, c.Field)
	}
}

func describe(columns typing.Columns) string {
	const most = 30
	var names []string
	for _, c := range columns[:min(len(columns), most)] {
		names = append(names, strconv.Quote(c.Field))
	}
	if len(columns) > most {
		names = append(names, fmt.Sprint(len(columns)-most, " more"))
	}
	for _, c := range export.OriginColumns() {
		names = append(names, c.Name)
	}
	return strings.Join(names, ", ")
}
