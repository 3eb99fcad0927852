package main

import (
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/shapeloom/shapeloom/bench/dataset"
	"github.com/shapeloom/shapeloom/schemas"
)

// ping is one vehicle's report. Its record's key is its ID.
type ping struct {
	ID      string    `json:"id"`
	Lon     float64   `json:"lon"`
	Lat     float64   `json:"lat"`
	Speed   float64   `json:"speed"`
	Heading int64     `json:"heading"`
	Time    time.Time `json:"time"`
	Status  string    `json:"status"`
}

// fleet is the input of the works on pings: vehicles that wander around towns, and report in turn.
type fleet struct {
	records int
	seed    uint64
}

func (b *bench) fleet() fleet { return fleet{max(int(3e6*b.size), 1), b.seed} }

// set describes the rows that the pings should become.
func (f fleet) set() dataset.Set {
	return dataset.Set{
		Name: "pings", ID: fmt.Sprintf("pings-%d-seed%d", f.records, f.seed), X: "lon", Y: "lat",
		Columns: []dataset.Column{
			{Name: "_key", Kind: schemas.Text}, {Name: "id", Kind: schemas.Text}, {Name: "speed", Kind: schemas.Float},
			{Name: "heading", Kind: schemas.Int}, {Name: "time", Kind: schemas.Time}, {Name: "status", Kind: schemas.Text},
		},
	}
}

func (f fleet) writeCSV(w io.Writer) error {
	_, err := fmt.Fprintln(w, "_key,id,speed,heading,time,status,lon,lat")
	for p := range f.pings() {
		if err != nil {
			break
		}
		_, err = fmt.Fprintf(w, "%s,%[1]s,%v,%d,%s,%s,%v,%v\n", p.ID, p.Speed, p.Heading, p.Time.Format(time.RFC3339Nano), p.Status, p.Lon, p.Lat)
	}
	return err
}

// pings yields the same pings each time.
func (f fleet) pings() iter.Seq[ping] {
	const vehicles, towns, period = 10_000, 50, 10 * time.Second
	// Adding 0 turns -0 into 0, which all formats agree on.
	round := func(v, scale float64) float64 { return math.Round(v*scale)/scale + 0 }
	return func(yield func(ping) bool) {
		r := rand.New(rand.NewPCG(f.seed, 2))
		last := make([]ping, vehicles)
		for i := range last {
			town := rand.New(rand.NewPCG(f.seed, uint64(3+r.IntN(1+r.IntN(towns)))))
			last[i] = ping{
				ID: fmt.Sprintf("vehicle-%05d", i), Heading: r.Int64N(360), Speed: 60 * r.Float64(),
				Lon: -10 + 40*town.Float64() + 0.1*r.NormFloat64(), Lat: 38 + 22*town.Float64() + 0.1*r.NormFloat64(),
			}
		}
		start := time.Date(2026, 6, 1, 8, 0, 0, 0, time.UTC)
		for i := range f.records {
			p := &last[i%vehicles]
			p.Speed = round(min(max(p.Speed+8*r.NormFloat64(), 0), 120), 10)
			p.Heading = (p.Heading + 330 + r.Int64N(61)) % 360
			degrees := p.Speed * period.Hours() / 111
			east, north := math.Sincos(float64(p.Heading) * math.Pi / 180)
			p.Lon = round(p.Lon+degrees*east/math.Cos(p.Lat*math.Pi/180), 1e6)
			p.Lat = round(p.Lat+degrees*north, 1e6)
			p.Time, p.Status = start.Add(period/vehicles*time.Duration(i)), "driving"
			if p.Speed == 0 {
				p.Status = "stopped"
			}
			if !yield(*p) {
				return
			}
		}
	}
}
