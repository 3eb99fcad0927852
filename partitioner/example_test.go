package partitioner_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/schemas"
)

// arctic keeps the shapes north of the Arctic Circle.
type arctic struct{ partitioner.BestOverlap }

func (m arctic) Map(c *partitioner.Context, r *schemas.Record) error {
	return c.Shapes(r, func(s *schemas.Shape) error {
		if _, lat, _ := s.Point(); lat < 66.56 {
			c.Count("south", 1)
			return nil
		}
		return m.Place(c, s)
	})
}

func ExampleMapper() {
	folder, err := os.MkdirTemp("", "arctic")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	options := shapeloom.Options{Index: folder, Mapper: func() partitioner.Mapper { return arctic{} }}
	result, err := shapeloom.Build(context.Background(), options, shapeloom.Files("../examples/airports.csv"))
	fmt.Println(result.Rows, result.Counters["south"], err)
	// Output: 31 3345 <nil>
}
