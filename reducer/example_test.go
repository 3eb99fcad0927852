package reducer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
)

func ExampleSum() {
	options := shapeloom.Options{Mapper: func() partitioner.Mapper { return partitioner.TokenCounter{} }}
	text := func(ctx context.Context, p *producer.Producer) error {
		return p.Record(ctx, nil, []byte("fore and aft and fore"))
	}
	pairs, _, err := shapeloom.MapReduce(context.Background(), options, text, reducer.Sum)
	if err != nil {
		log.Fatal(err)
	}
	for _, pair := range pairs {
		fmt.Printf("%s %s\n", pair.Key, pair.Value)
	}
	// Output:
	// aft 1
	// and 2
	// fore 2
}
