package schemas_test

import (
	"encoding/hex"
	"fmt"
	"log"

	"github.com/shapeloom/shapeloom/schemas"
)

func ExamplePoint() {
	shape := schemas.Shape{Geometry: schemas.Point(24.94, 60.17), CRS: schemas.LonLat}
	fmt.Println(shape.WKT())
	if lon, lat, ok := shape.Point(); ok {
		fmt.Println("longitude", lon, "latitude", lat)
	}
	// Output:
	// POINT (24.94 60.17)
	// longitude 24.94 latitude 60.17
}

func ExampleShape_Vertices() {
	wkb, err := hex.DecodeString("010200000002000000" + "0000000000000000" + "0000000000001040" + "0000000000000840" + "0000000000000000")
	if err != nil {
		log.Fatal(err)
	}
	shape := schemas.Shape{Geometry: wkb}
	fmt.Printf("%s in %+v\n", shape.GeometryType(), shape.Bounds())
	for x, y := range shape.Vertices() {
		fmt.Println(x, y)
	}
	// Output:
	// LineString in {MinX:0 MinY:0 MaxX:3 MaxY:4}
	// 0 4
	// 3 0
}

func ExampleShape_SetAttribute() {
	var shape schemas.Shape
	shape.SetAttribute("name", schemas.StringValue("Aurora"))
	shape.SetAttribute("speed", schemas.IntValue(10))
	shape.SetAttribute("speed", schemas.FloatValue(shape.Attribute("speed").Float()*1.25))
	for _, a := range shape.Attributes {
		fmt.Println(a.Name, a.Value.Kind(), a.Value)
	}
	fmt.Println(shape.Attribute("heading").Kind())
	// Output:
	// name text Aurora
	// speed float 12.5
	// null
}
