package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shapeloom/shapeloom/bench/dataset"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

// build times a file's way to spatially sorted GeoParquet.
func (b *bench) build(ctx context.Context, set dataset.Set) error {
	for _, format := range b.formats {
		if _, err := b.buildFrom(ctx, set, format, "duckdb", "pyarrow", "sedonadb", "gpio", "gdal"); err != nil {
			return err
		}
	}
	return nil
}

// scale builds a synthetic set at its size and at ten times that.
func (b *bench) scale(ctx context.Context, set dataset.Set) error {
	if !set.Synthetic() {
		return nil
	}
	large, err := dataset.Find(set.Name, b.seed, 10*b.size, b.data)
	if err != nil {
		return err
	}
	before, err := b.buildFrom(ctx, set, "csv", "duckdb")
	if err != nil {
		return err
	}
	after, err := b.buildFrom(ctx, large, "csv", "duckdb")
	for i, c := range after {
		fmt.Printf("\nAt 10 times the input, %s takes %.1f times as long.\n", c.name, c.seconds()/before[i].seconds())
	}
	return err
}

func (b *bench) buildFrom(ctx context.Context, set dataset.Set, format string, peers ...string) ([]*contender, error) {
	input, err := b.input(set, format)
	if err != nil {
		return nil, err
	}
	want, err := b.expected(ctx, set)
	if err != nil || b.prepare {
		return nil, err
	}
	if _, err := readAll(input); err != nil {
		return nil, err
	}
	contenders := []*contender{b.writer(ctx, set, ours, func(out string) (result, error) {
		return b.runOurs(ctx, "build", input, "-o", out)
	})}
	for _, peer := range peers {
		if b.wants(peer) {
			contenders = append(contenders, b.writer(ctx, set, peer, func(out string) (result, error) {
				return b.ask(ctx, peer, job{Action: "build", Set: set, Input: input, Output: out})
			}))
		}
	}
	b.contest(ctx, fmt.Sprintf("build, %s, %s", set.ID, format), want, contenders)
	return contenders, nil
}

func (b *bench) runOurs(ctx context.Context, args ...string) (result, error) {
	l, err := measure(ctx, nil, append([]string{b.shapeloom}, args...)...)
	return result{Seconds: l.Seconds, Process: l.Seconds, Peak: l.Peak}, err
}

// expected returns the answer for a whole set, as DuckDB reads it from the CSV.
func (b *bench) expected(ctx context.Context, set dataset.Set) (string, error) {
	return keepJSON(b, set.ID+"-answer", func() (string, error) {
		input, err := b.input(set, "csv")
		if err != nil {
			return "", err
		}
		r, err := b.ask(ctx, "duckdb", job{Action: "digest_input", Set: set, Input: input})
		return r.Answer, err
	})
}

// writer is a contender that writes a whole set, which DuckDB then reads back.
func (b *bench) writer(ctx context.Context, set dataset.Set, name string, write func(out string) (result, error)) *contender {
	out := filepath.Join(b.scratch, "output.parquet")
	if name == ours || name == "spark" || name == "librdkafka" {
		out = filepath.Join(b.scratch, "output")
	}
	return &contender{name: name, run: func(first bool) (result, error) {
		defer os.RemoveAll(out)
		r, err := write(out)
		if err != nil || !first {
			return r, err
		}
		files, err := parquetFiles(ctx, name, out)
		if err != nil {
			return r, err
		}
		r.Bytes, err = readAll(out)
		if err != nil {
			return r, err
		}
		check := "digest_output"
		if name == "librdkafka" {
			check = "digest_files" // delta-rs cannot write GeoParquet's metadata
		}
		digest, err := b.ask(ctx, "duckdb", job{Action: check, Set: set, Files: files})
		r.Answer = digest.Answer
		return r, err
	}}
}

func parquetFiles(ctx context.Context, tool, out string) (files []string, err error) {
	switch tool {
	case ours:
		head, err := table.Load(ctx, store.NewLocal(out))
		if err != nil {
			return nil, err
		}
		for _, segment := range head.Segments {
			files = append(files, filepath.Join(out, segment.Path))
		}
		return files, nil
	case "spark", "librdkafka":
		return filepath.Glob(filepath.Join(out, "*.parquet"))
	default:
		return []string{out}, nil
	}
}
