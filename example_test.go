package shapeloom_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

func ExampleBuild() {
	folder, err := os.MkdirTemp("", "airports")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	result, err := shapeloom.Build(context.Background(), shapeloom.Options{Index: folder}, shapeloom.Files("examples/airports.csv"))
	fmt.Println(result.Rows, result.Rejects, result.CRS, err)
	// Output: 3376 0 OGC:CRS84 <nil>
}

func ExampleBuild_values() {
	folder, err := os.MkdirTemp("", "buoys")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	buoy := func(ctx context.Context, p *producer.Producer) error {
		shape := schemas.Shape{Geometry: schemas.Point(4.5, 51.9)}
		shape.SetAttribute("depth", schemas.FloatValue(12.5))
		return p.Shape(ctx, &shape)
	}
	result, err := shapeloom.Build(context.Background(), shapeloom.Options{Index: folder}, buoy)
	fmt.Println(result.Rows, err)
	// Output: 1 <nil>
}

func ExampleErrOptions() {
	_, err := shapeloom.Build(context.Background(), shapeloom.Options{Index: "ships", Topic: "ships"}, shapeloom.Files("ships.csv"))
	fmt.Println(err)
	// Output: Build does not use Options.Topic, which is for Run and Replay
}
