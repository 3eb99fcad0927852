// Command tokencount prints how often each token occurs in a file. It is Hadoop's
// word count, on the same Kafka shuffle and seal as the spatial job.
package main

import (
	"context"

	"github.com/shapeloom/shapeloom/examples/internal/lines"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
)

func main() {
	lines.Main(partitioner.TokenCounter{}, reducer.Sum, func(ctx context.Context, p *producer.Producer, line []byte) error {
		return p.Record(ctx, nil, line)
	})
}
