// Command inverse reads key<TAB>value lines, and prints each value with its keys.
package main

import (
	"bytes"
	"context"

	"github.com/shapeloom/shapeloom/examples/internal/lines"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
)

func main() {
	lines.Main(partitioner.Inverse{}, reducer.Group, func(ctx context.Context, p *producer.Producer, line []byte) error {
		// As in Hadoop, a line with no tab is a key with an empty value. A nil one would be a tombstone.
		key, value, _ := bytes.Cut(line, []byte{'\t'})
		return p.Record(ctx, key, append([]byte{}, value...))
	})
}
