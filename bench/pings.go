package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// pings times a backlog of keyed JSON, against a script that writes a Delta table.
func (b *bench) pings(ctx context.Context) error {
	f, plain := b.fleet(), encodings[0]
	want, err := b.expectedPings(ctx, f)
	if err != nil || b.prepare {
		return err
	}
	return b.withKafka(ctx, func(k kafka) error {
		if err := k.fill(ctx, f, plain, nil); err != nil {
			return err
		}
		contenders := []*contender{b.catchUp(ctx, k, f.set(), plain.name, "--format", plain.format)}
		if b.wants("librdkafka") {
			contenders = append(contenders, b.peerCatchUp(ctx, k, f.set(), plain.name, "librdkafka"))
		}
		return b.backlogContest(ctx, k, f.set(), plain.name, f.records, want, contenders)
	})
}

// recordFormats times the same pings in each encoding.
func (b *bench) recordFormats(ctx context.Context) error {
	f := b.fleet()
	want, err := b.expectedPings(ctx, f)
	if err != nil || b.prepare {
		return err
	}
	registry := srfake.New()
	defer registry.Close()
	return b.withKafka(ctx, func(k kafka) error {
		var contenders []*contender
		for _, e := range encodings {
			flags := []string{"--format", e.format}
			var header []byte
			if e.schema.Schema != "" {
				id, _, err := registry.RegisterSchema(e.name+"-value", e.schema)
				if err == nil {
					header, err = new(sr.ConfluentHeader).AppendEncode(nil, id, nil)
				}
				if err != nil {
					return err
				}
				flags = append(flags, "--registry", registry.URL())
			}
			if err := k.fill(ctx, f, e, header); err != nil {
				return err
			}
			// Nobody should pay for warming the broker up.
			if _, err := k.consume(ctx, e.name, f.records); err != nil {
				return err
			}
			c := b.catchUp(ctx, k, f.set(), e.name, flags...)
			c.name, c.everyRound = e.name, true
			contenders = append(contenders, c)
		}
		b.contest(ctx, "shapeloom's backlog by format, "+f.set().ID, want, contenders)
		fmt.Println("\n| format | a record | ratio to JSON |\n| --- | ---: | ---: |")
		for _, c := range contenders {
			fmt.Printf("| %s | %.0f ns | %.2f |\n", c.name, 1e9*c.seconds()/float64(f.records), c.seconds()/contenders[0].seconds())
		}
		return nil
	})
}

// expectedPings returns the answer for the pings, as DuckDB reads it from a CSV of them.
func (b *bench) expectedPings(ctx context.Context, f fleet) (string, error) {
	return keepJSON(b, f.set().ID+"-answer", func() (string, error) {
		input := filepath.Join(b.scratch, "pings.csv")
		defer os.Remove(input)
		if err := writeFile(input, f.writeCSV); err != nil {
			return "", err
		}
		r, err := b.ask(ctx, "duckdb", job{Action: "digest_input", Set: f.set(), Input: input})
		return r.Answer, err
	})
}

// fill publishes the pings, each after header, to a new topic of the encoding's name.
func (k kafka) fill(ctx context.Context, f fleet, e encoding, header []byte) error {
	if err := k.createTopic(ctx, e.name); err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.DefaultProduceTopic(e.name),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	if err != nil {
		return err
	}
	defer client.Close()
	acknowledged := kgo.AbortingFirstErrPromise(client)
	for p := range f.pings() {
		value, err := e.append(slices.Clone(header), p)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		client.Produce(ctx, kgo.KeySliceRecord([]byte(p.ID), value), acknowledged.Promise())
	}
	return errors.Join(client.Flush(ctx), acknowledged.Err())
}
