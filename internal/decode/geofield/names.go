// Package geofield owns the rules that CSV, Parquet and messages share for finding a
// shape among named fields: the usual names, and the ways to write a coordinate. It
// knows nothing of records or of any one format.
package geofield

import (
	"bytes"
	"fmt"
)

// Role is what a usual name says that a field holds.
type Role int

// The roles. Their names are in usualNames.
const (
	NoRole Role = iota
	Geometry
	Lon
	Lat
	X
	Y
	Z
	// Place is an object that may hold a bare x and y. Being null, it is a null geometry.
	Place
	SRID
	roles
)

// usualNames are in lower case, likeliest first.
var usualNames = [roles][]string{
	Geometry: {
		"geometry", "geom", "wkt", "the_geom", "wkb_geometry", "wkb", "geometry_wkt", "geom_wkt", "wkt_geom",
		"geojson", "geog", "geography", "shape",
	},
	Lon: {"longitude", "lon", "lng", "long", "decimallongitude", "longitude_deg"},
	Lat: {"latitude", "lat", "decimallatitude", "latitude_deg"},
	X:   {"x"},
	Y:   {"y"},
	// An altitude or an elevation is an attribute unless the user says otherwise: it is often missing.
	Z:     {"z"},
	Place: {"location", "position", "loc", "pos", "point", "coordinates", "coords", "coord", "latlng", "geo", "gps"},
	SRID:  {"srid"},
}

// usualName is a name's role, and its rank among the names for that.
type usualName struct {
	role Role
	rank int
}

var byName = func() map[string]usualName {
	table := map[string]usualName{}
	for role, names := range usualNames {
		for rank, name := range names {
			table[name] = usualName{Role(role), rank}
		}
	}
	return table
}()

func lookUp(name []byte) usualName {
	var buffer [24]byte // longer than any usual name
	return byName[string(lowered(buffer[:], name))]
}

// lowered copies as much of name as buffer holds, in lower case.
func lowered(buffer, name []byte) []byte {
	lower := buffer[:copy(buffer, name)]
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c | 0x20
		}
	}
	return lower
}

// RoleOf returns the role of a name, in any letter case.
func RoleOf(name []byte) Role { return lookUp(name).role }

// Usual finds the likeliest field for each role. The zero Usual has seen no field.
type Usual struct {
	// best counts from 1.
	best, ranks [roles]int
}

// See takes the name of field i.
func (u *Usual) See(i int, name []byte) {
	if n := lookUp(name); n.role != NoRole && (u.best[n.role] == 0 || n.rank < u.ranks[n.role]) {
		u.best[n.role], u.ranks[n.role] = i+1, n.rank
	}
}

// Field returns the likeliest field for a role, or -1.
func (u *Usual) Field(role Role) int { return u.best[role] - 1 }

// Point returns a longitude and a latitude or else, if planar is set, x, y and any z.
// What it lacks is -1. A latitude makes no pair with an x, which may be in metres,
// and beside a longitude z is something else.
func (u *Usual) Point(planar bool) (x, y, z int) {
	switch {
	case u.Field(Lon) >= 0 && u.Field(Lat) >= 0:
		return u.Field(Lon), u.Field(Lat), -1
	case planar && u.Field(X) >= 0 && u.Field(Y) >= 0:
		return u.Field(X), u.Field(Y), u.Field(Z)
	}
	return -1, -1, -1
}

// spellings are the words in which the two names of a pair may differ.
var spellings = [...]struct{ lon, lat string }{{"longitude", "latitude"}, {"long", "lat"}, {"lon", "lat"}, {"lng", "lat"}}

// maxLongitudes bounds the names for which Pair seeks a partner, which keeps it linear.
const maxLongitudes = 256

// Pair finds the two among n names that differ only in lon and lat, as stop_lon and
// stop_lat do. It returns -1 if there are none, and an error if there are more.
func Pair(n int, name func(i int) []byte) (lon, lat int, err error) {
	lon, lat = -1, -1
	var buffer, partnerBuffer [128]byte
	for i, tries := 0, 0; i < n && tries < maxLongitudes; i++ {
		partner := -1
		lower := lowered(buffer[:], name(i))
		for _, s := range spellings {
			at := bytes.LastIndex(lower, []byte(s.lon))
			if at < 0 || partner >= 0 {
				continue
			}
			tries++
			want := append(append(append(partnerBuffer[:0], lower[:at]...), s.lat...), lower[at+len(s.lon):]...)
			partner = indexFold(n, name, want)
		}
		switch {
		case partner < 0:
		case lon >= 0:
			return -1, -1, fmt.Errorf("both %.40q with %.40q and %.40q with %.40q could be the position: choose a pair with --x and --y",
				name(lon), name(lat), name(i), name(partner))
		default:
			lon, lat = i, partner
		}
	}
	return lon, lat, nil
}

func indexFold(n int, name func(i int) []byte, want []byte) int {
	for i := range n {
		if len(name(i)) == len(want) && bytes.EqualFold(name(i), want) {
			return i
		}
	}
	return -1
}
