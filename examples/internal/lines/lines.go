// Package lines is the main function that the token count and inverse examples share.
package lines

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
)

const maxLine = 256 << 20

// Send publishes one line that is not empty.
type Send func(ctx context.Context, p *producer.Producer, line []byte) error

// Main runs a job over the lines of the file that the command line names, and
// prints key<TAB>value for each result.
func Main(mapper partitioner.Mapper, reduce reducer.Func, send Send) {
	if len(os.Args) != 2 {
		fmt.Fprintf(os.Stderr, "usage: %s FILE\n", os.Args[0])
		os.Exit(2)
	}
	if err := run(os.Args[1], mapper, reduce, send); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(path string, mapper partitioner.Mapper, reduce reducer.Func, send Send) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	options := shapeloom.Options{Mapper: func() partitioner.Mapper { return mapper }}
	pairs, _, err := shapeloom.MapReduce(ctx, options, source(file, send), reduce)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	out := bufio.NewWriter(os.Stdout)
	for _, pair := range pairs {
		fmt.Fprintf(out, "%s\t%s\n", pair.Key, pair.Value)
	}
	return out.Flush()
}

func source(text io.Reader, send Send) shapeloom.Source {
	return func(ctx context.Context, p *producer.Producer) error {
		scanner := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(nil, maxLine)
		for scanner.Scan() {
			if line := scanner.Bytes(); len(line) > 0 {
				if err := send(ctx, p, line); err != nil {
					return err
				}
			}
		}
		return scanner.Err()
	}
}
