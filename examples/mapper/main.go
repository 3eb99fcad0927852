// Command mapper indexes the airports of one state, and adds a column to each.
//
//	go run ./examples/mapper examples/airports.csv texas.index TX
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/schemas"
)

// oneState filters and enriches shapes, and hands them on to the stock Mapper.
type oneState struct {
	partitioner.BestOverlap
	state string
}

func (m *oneState) Setup(c *partitioner.Context) error {
	m.state = c.Config("state")
	return nil
}

func (m *oneState) Map(c *partitioner.Context, r *schemas.Record) error {
	return c.Shapes(r, func(s *schemas.Shape) error {
		if s.Attribute("state").String() != m.state {
			c.Count("elsewhere", 1)
			return nil
		}
		municipal := strings.Contains(s.Attribute("name").String(), "Municipal")
		s.SetAttribute("municipal", schemas.BoolValue(municipal))
		return m.Place(c, s)
	})
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: mapper FILE INDEX STATE")
	}
	result, err := shapeloom.Build(context.Background(), shapeloom.Options{
		Index:  os.Args[2],
		Config: map[string]string{"state": os.Args[3]},
		Mapper: func() partitioner.Mapper { return &oneState{} },
	}, shapeloom.Files(os.Args[1]))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d airports indexed, %d elsewhere\n", result.Rows, result.Counters["elsewhere"])
}
