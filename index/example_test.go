package index_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/schemas"
)

// openAirports indexes the airports of the United States in a temporary folder.
func openAirports(ctx context.Context) (airports *index.Index, done func()) {
	dir, err := os.MkdirTemp("", "shapeloom-example")
	if err != nil {
		log.Fatal(err)
	}
	location := filepath.Join(dir, "airports")
	if _, err := shapeloom.Build(ctx, shapeloom.Options{Index: location}, shapeloom.Files("../examples/airports.csv")); err != nil {
		log.Fatal(err)
	}
	if airports, err = index.Open(ctx, location); err != nil {
		log.Fatal(err)
	}
	return airports, func() {
		_ = airports.Close()
		_ = os.RemoveAll(dir)
	}
}

func ExampleIndex_Rows() {
	ctx := context.Background()
	airports, done := openAirports(ctx)
	defer done()

	for row, err := range airports.Rows(ctx, index.Query{Nearest: &index.Point{X: -122.4, Y: 37.8}, Limit: 3}) {
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s %.1f km\n", row.Attribute("iata"), row.Distance/1000)
	}
	// Output:
	// OAK 18.0 km
	// SFO 20.2 km
	// HWD 29.0 km
}

func ExampleIndex_Count() {
	ctx := context.Background()
	airports, done := openAirports(ctx)
	defer done()

	aleutians := &schemas.Box{MinX: 170, MinY: 50, MaxX: -170, MaxY: 60} // across 180 degrees
	fmt.Println(airports.Count(ctx, index.Query{Window: aleutians}))
	fmt.Println(airports.Count(ctx, index.Query{Intersects: "POLYGON((-109 37,-102 37,-102 41,-109 41,-109 37))"}))
	fmt.Println(airports.Count(ctx, index.Query{Nearest: &index.Point{X: -122.4, Y: 37.8}, Within: new(50_000.0)}))
	// Output:
	// 3 <nil>
	// 49 <nil>
	// 9 <nil>
}

func ExampleIndex_Export() {
	ctx := context.Background()
	airports, done := openAirports(ctx)
	defer done()

	q := index.Query{Window: &schemas.Box{MinX: -177, MinY: 51, MaxX: -176, MaxY: 52}, Columns: []string{"name", "iata"}}
	if err := airports.Export(ctx, os.Stdout, index.CSV, q); err != nil {
		panic(err)
	}
	// Output:
	// WKT,name,iata
	// "POINT (-176.6460306 51.87796389)",Adak,ADK
}
