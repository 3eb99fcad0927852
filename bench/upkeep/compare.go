package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/schemas"
)

// compare times opening and window queries on both indexes, in alternation.
func compare(ctx context.Context, locations ...string) error {
	var opens, queries [2][]time.Duration
	var indexes [2]*index.Index
	for range 300 {
		for i, location := range locations {
			began := time.Now()
			x, err := index.Open(ctx, location)
			if err != nil {
				return err
			}
			opens[i] = append(opens[i], time.Since(began))
			if indexes[i] != nil {
				_ = indexes[i].Close()
			}
			indexes[i] = x
		}
	}
	defer indexes[0].Close()
	defer indexes[1].Close()

	random, total := rand.New(rand.NewPCG(*seed, 1)), 0
	for range 3000 {
		x, y := random.Float64()*220-110, 25+random.Float64()*20
		var found [2]int
		for i := range indexes {
			began := time.Now()
			for _, err := range indexes[i].Rows(ctx, index.Query{Window: &schemas.Box{MinX: x, MinY: y, MaxX: x + 0.7, MaxY: y + 0.7}}) {
				if err != nil {
					return err
				}
				found[i]++
			}
			queries[i] = append(queries[i], time.Since(began))
		}
		total += found[0]
		if found[0] != found[1] {
			return fmt.Errorf("the window at %g,%g holds %v rows", x, y, found)
		}
	}
	fmt.Println("\n| median ms | grown | fresh | ratio |\n| --- | ---: | ---: | ---: |")
	row := func(name string, times [2][]time.Duration) {
		fmt.Printf("| %s | %.3f | %.3f | %.2f |\n", name, median(times[0]), median(times[1]), median(times[0])/median(times[1]))
	}
	row("open", opens)
	row(fmt.Sprintf("window of %d rows on average", total/len(queries[0])), queries)
	return nil
}
