package main

import (
	"bytes"
	"context"
	"errors"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/index"
)

// stopAtAnswer is an output that ends the run at the first line from a query.
type stopAtAnswer context.CancelFunc

func (stop stopAtAnswer) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(": van-00")) {
		stop()
	}
	return len(line), nil
}

func TestEachRunLeavesAnIndexOfItsOwn(t *testing.T) {
	parent := t.TempDir()
	for range 2 {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		d := demo{topic: "fleet", parent: parent, fleet: newFleet(20, 1), tick: 20 * time.Millisecond, out: stopAtAnswer(stop)}
		err := d.run(ctx)
		if err != nil || !errors.Is(ctx.Err(), context.Canceled) {
			t.Fatalf("the run ended with %v, and its context with %v", err, ctx.Err())
		}
	}
	folders, _ := filepath.Glob(filepath.Join(parent, "*"))
	if len(folders) != 2 {
		t.Fatalf("two runs left %v", folders)
	}
	for _, folder := range folders {
		pings, err := index.Open(t.Context(), folder)
		if err != nil {
			t.Fatal(err)
		}
		defer pings.Close()
		status, err := pings.Status(t.Context())
		if err != nil || status.Rows == 0 || status.Rows != status.Records || len(status.Columns) != 5 {
			t.Errorf("want a row of five attributes for each record, got %+v and %v", status, err)
		}
	}
}

func TestVehiclesStayInTownAndNeverJump(t *testing.T) {
	metres := func(a, b ping) float64 {
		return metresPerDegree * max(math.Abs(a.Lat-b.Lat), math.Abs(a.Lon-b.Lon)*math.Cos(depotLat*math.Pi/180))
	}
	seen := map[string]bool{}
	for _, v := range newFleet(20, 1) {
		for range 10_000 {
			before := v.ping(time.Time{})
			v.drive()
			after := v.ping(time.Time{})
			if metres(before, after) > 15 || metres(after, ping{Lon: depotLon, Lat: depotLat}) > blocks*block+1 {
				t.Fatalf("from %+v to %+v", before, after)
			}
			seen[after.Status] = true
		}
	}
	if !seen["driving"] || !seen["delivering"] {
		t.Errorf("the statuses were %v", seen)
	}
}
