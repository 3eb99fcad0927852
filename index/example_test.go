package index_test

import (
	"bytes"
	"context"
	"fmt"
	"image/png"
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
	airports, err = index.Open(ctx, location)
	if err != nil {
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

func ExampleRow() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "shapeloom-example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	input, location := filepath.Join(dir, "buoys.jsonl"), filepath.Join(dir, "buoys")
	lines := `{"lon": 1, "lat": 50, "depth": 12}
{"lon": 2, "lat": 50, "depth": "dry"}
{"lon": 3, "lat": 50, "depth": [3.5, 4]}`
	if err := os.WriteFile(input, []byte(lines), 0o600); err != nil {
		panic(err)
	}
	if _, err := shapeloom.Build(ctx, shapeloom.Options{Index: location}, shapeloom.Files(input)); err != nil {
		panic(err)
	}
	buoys, err := index.Open(ctx, location)
	if err != nil {
		panic(err)
	}
	defer buoys.Close()

	for row, err := range buoys.Rows(ctx, index.Query{Nearest: &index.Point{X: 0, Y: 50}}) {
		if err != nil {
			panic(err)
		}
		depth := row.Attribute("depth")
		fmt.Println(depth.Kind(), depth)
	}
	// Output:
	// int 12
	// text dry
	// json [3.5,4]
}

func ExampleIndex_Status() {
	ctx := context.Background()
	airports, done := openAirports(ctx)
	defer done()

	status, err := airports.Status(ctx)
	if err != nil {
		panic(err)
	}
	fmt.Println(status.Rows, "rows in", status.CRS)
	fmt.Println(status.Columns[0].Name, status.Columns[0].Type)
	// Output:
	// 3376 rows in OGC:CRS84
	// iata text
}

func ExampleIndex_Verify() {
	ctx := context.Background()
	airports, done := openAirports(ctx)
	defer done()

	found, err := airports.Verify(ctx)
	for _, fault := range found.Faults {
		fmt.Println(fault)
	}
	fmt.Println(found.Rows, err)
	// Output: 3376 <nil>
}

func ExampleIndex_Files() {
	airports, done := openAirports(context.Background())
	defer done()

	texas := &schemas.Box{MinX: -107, MinY: 25, MaxX: -93, MaxY: 37}
	antarctica := &schemas.Box{MinX: -180, MinY: -90, MaxX: 180, MaxY: -60}
	for _, window := range []*schemas.Box{texas, antarctica} {
		files, err := airports.Files(window)
		fmt.Println(len(files), err)
	}
	// Output:
	// 1 <nil>
	// 0 <nil>
}

func ExampleIndex_Plot() {
	ctx := context.Background()
	airports, done := openAirports(ctx)
	defer done()

	var picture bytes.Buffer
	if err := airports.Plot(ctx, &picture, index.PlotOptions{Width: 400}); err != nil {
		panic(err)
	}
	size, err := png.DecodeConfig(&picture)
	fmt.Println(size.Width, err)
	// Output: 400 <nil>
}
