package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// The city is a grid of streets, with the depot at its centre.
const (
	depotLon, depotLat = 24.94, 60.22
	block              = 200.0 // metres between crossings
	blocks             = 25    // from the depot to the edge of town
	metresPerDegree    = 111_195.0
)

// ping is what a vehicle sends. It knows nothing of shapeloom, which finds lon and lat by their names.
type ping struct {
	ID      string    `json:"id"`
	Lon     float64   `json:"lon"`
	Lat     float64   `json:"lat"`
	Speed   float64   `json:"speed"`   // km/h
	Heading int       `json:"heading"` // degrees clockwise from north
	Time    time.Time `json:"time"`
	Status  string    `json:"status"`
}

// vehicle drives from crossing to crossing, and now and then stops at one to deliver.
type vehicle struct {
	id      string
	random  *rand.Rand
	x, y    int     // the last crossing, in blocks east and north of the depot
	heading int     // 0, 90, 180 or 270
	driven  float64 // metres since that crossing
	speed   float64 // metres a second
	parked  int     // seconds until it drives on
}

func newFleet(size int, seed uint64) []*vehicle {
	fleet := make([]*vehicle, size)
	for i := range fleet {
		r := rand.New(rand.NewPCG(seed, uint64(i)))
		near := func() int { return r.IntN(blocks) - r.IntN(blocks) }
		fleet[i] = &vehicle{id: fmt.Sprintf("van-%04d", i), random: r, x: near(), y: near(), driven: block * r.Float64()}
		fleet[i].heading = 90 * r.IntN(4)
	}
	return fleet
}

// drive moves the vehicle on by one second.
func (v *vehicle) drive() {
	if v.parked > 0 {
		v.parked--
		return
	}
	v.speed = min(max(v.speed+3*v.random.Float64()-1, 2), 14)
	v.driven += v.speed
	if v.driven < block {
		return
	}
	east, north := v.direction()
	v.x, v.y, v.driven, v.speed = v.x+east, v.y+north, 0, v.speed/2
	if max(v.x, -v.x, v.y, -v.y) >= blocks {
		v.heading = (v.heading + 180) % 360
	} else {
		v.heading = (v.heading + []int{0, 0, 90, 270}[v.random.IntN(4)]) % 360
	}
	if v.random.IntN(8) == 0 {
		v.speed, v.parked = 0, 20+v.random.IntN(100)
	}
}

func (v *vehicle) direction() (east, north int) {
	sin, cos := math.Sincos(float64(v.heading) * math.Pi / 180)
	return int(math.Round(sin)), int(math.Round(cos))
}

func (v *vehicle) ping(now time.Time) ping {
	east, north := v.direction()
	x, y := float64(v.x)*block+float64(east)*v.driven, float64(v.y)*block+float64(north)*v.driven
	lon := depotLon + x/metresPerDegree/math.Cos(depotLat*math.Pi/180)
	lat := depotLat + y/metresPerDegree
	p := ping{
		ID: v.id, Lon: math.Round(lon*1e6) / 1e6, Lat: math.Round(lat*1e6) / 1e6, Speed: math.Round(v.speed*36) / 10,
		Heading: v.heading, Time: now.UTC().Truncate(time.Millisecond), Status: "driving",
	}
	if v.speed == 0 {
		p.Status = "delivering"
	}
	return p
}
