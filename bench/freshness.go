package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/bench/dataset"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

const (
	interval = time.Second
	// patience is how long a deployment may take to start, or to catch up.
	patience = 2 * time.Minute
)

// stamps hold a time for each offset of each partition.
type stamps [partitions][]time.Time

// freshness publishes at a steady rate beside a running deployment, and reports
// how long after its acknowledgement each record was in a version that a reader saw.
func (b *bench) freshness(ctx context.Context, set dataset.Set) error {
	if !set.Synthetic() {
		return nil
	}
	input, err := b.input(set, "geojsonl")
	if err != nil || b.prepare {
		return err
	}
	folder := filepath.Join(b.scratch, "fresh")
	defer os.RemoveAll(folder)
	return b.withKafka(ctx, func(k kafka) error {
		ctx, stop := context.WithTimeout(ctx, b.duration+2*patience)
		var deployment sync.WaitGroup
		var failure error
		deployment.Go(func() {
			defer stop()
			_, failure = output(command(ctx, b.shapeloom, "run", folder, "--brokers", k.address, "--topic", topic,
				"--from", "earliest", "--interval", interval.String()))
		})
		err := b.measureFreshness(ctx, k, set, input, store.NewLocal(folder))
		stop()
		deployment.Wait()
		if err != nil {
			return errors.Join(err, failure)
		}
		return nil
	})
}

func (b *bench) measureFreshness(ctx context.Context, k kafka, set dataset.Set, input string, index store.Store) error {
	// The clock starts once one record has come all the way through.
	var acknowledged stamps
	if err := k.publish(ctx, input, 1, b.rate, &acknowledged); err != nil {
		return err
	}
	w := watcher{index: index}
	if err := w.await(ctx, 1); err != nil {
		return err
	}
	var warmUp [partitions]int
	for p := range warmUp {
		warmUp[p] = len(acknowledged[p])
	}

	records, start := max(int(b.duration.Seconds()*float64(b.rate)), 1), time.Now()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watched := make(chan error)
	go func() { watched <- w.await(ctx, int64(1+records)) }()
	err := k.publish(ctx, input, records, b.rate, &acknowledged)
	rate := float64(records) / time.Since(start).Seconds()
	if err != nil {
		stop()
	}
	if err := errors.Join(err, <-watched); err != nil {
		return err
	}

	var delays []float64
	for p := range acknowledged {
		if len(w.seen[p]) != len(acknowledged[p]) {
			return fmt.Errorf("partition %d has %d records, and the index %d", p, len(acknowledged[p]), len(w.seen[p]))
		}
		for offset := warmUp[p]; offset < len(acknowledged[p]); offset++ {
			delays = append(delays, w.seen[p][offset].Sub(acknowledged[p][offset]).Seconds())
		}
	}
	rows := int64(0)
	for _, segment := range w.head.Segments {
		rows += segment.Rows
	}
	if rows != int64(1+records) {
		return fmt.Errorf("%d records became %d rows", 1+records, rows)
	}
	slices.Sort(delays)
	fmt.Printf("\n### freshness with --interval %v, %s\n\n", interval, set.ID)
	fmt.Println("| records | a second | versions | median | p99 | worst |\n| ---: | ---: | ---: | ---: | ---: | ---: |")
	fmt.Printf("| %d | %.0f | %d | %s | %s | %s |\n", records, rate, w.head.Version,
		duration(median(delays)), duration(delays[len(delays)*99/100]), duration(delays[len(delays)-1]))
	return nil
}

// publish sends a file's lines at a rate, round and round, and notes when each is acknowledged.
func (k kafka) publish(ctx context.Context, input string, records, rate int, acknowledged *stamps) error {
	var failure error
	// The client calls promises one at a time, and in each partition's order.
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			failure = err
			return
		}
		acknowledged[r.Partition] = append(acknowledged[r.Partition], time.Now())
	}
	start := time.Now()
	for sent := 0; sent < records && ctx.Err() == nil; {
		err := eachLine(input, func(line []byte) bool {
			if sent%100 == 0 {
				time.Sleep(time.Until(start.Add(time.Duration(sent) * time.Second / time.Duration(rate))))
			}
			k.Produce(ctx, kgo.SliceRecord(line), promise)
			sent++
			return sent < records && ctx.Err() == nil
		})
		if err != nil {
			return err
		}
	}
	if err := k.Flush(ctx); err != nil {
		return err
	}
	return failure
}

// watcher follows an index's log as any reader would, and notes when it first saw each offset.
type watcher struct {
	index store.Store
	head  *table.Snapshot
	seen  stamps
}

func (w *watcher) await(ctx context.Context, records int64) (err error) {
	for w.head == nil || w.head.State.Records < records {
		time.Sleep(10 * time.Millisecond)
		if w.head == nil {
			w.head, err = table.Load(ctx, w.index)
		} else {
			w.head, err = w.head.Refresh(ctx, w.index)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for %d records to be indexed: %w", records, ctx.Err())
		}
		if errors.Is(err, table.ErrNoIndex) {
			continue
		}
		if err != nil {
			return err
		}
		now := time.Now()
		for p, source := range w.head.State.Sources {
			for len(w.seen[p]) < int(source.End) {
				w.seen[p] = append(w.seen[p], now)
			}
		}
	}
	return nil
}
