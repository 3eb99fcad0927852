// Command upkeep grows an index by many small plans, from an empty topic, with data
// that drifts across the globe. It prints how the process fares as the plans go by,
// and how the index then compares with a fresh build of the same rows.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

var (
	plans     = flag.Int("plans", 1000, "how many plans")
	rows      = flag.Int("rows", 500, "rows in each plan")
	cellSize  = flag.Int64("cell-size", 1<<20, "the cell size in bytes")
	retention = flag.Duration("retention", 2*time.Second, "scaled down like the interval, so that clean-up runs")
	seed      = flag.Uint64("seed", 1, "the data's seed")
	brokers   = flag.String("brokers", "", "Kafka's address (default: an embedded broker, whose memory then counts too)")
)

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "upkeep-")
	if err == nil {
		err = run(context.Background(), dir)
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) error {
	addrs, reach := []string{*brokers}, []kgo.Opt(nil)
	if *brokers == "" {
		embedded, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(filepath.Join(dir, "broker")))
		if err != nil {
			return err
		}
		defer embedded.Close()
		addrs = embedded.ListenAddrs()
	}
	grown, fresh := filepath.Join(dir, "grown"), filepath.Join(dir, "fresh")
	if err := grow(ctx, grown, addrs, reach); err != nil {
		return err
	}
	if _, err := shapeloom.Build(ctx, shapeloom.Options{Index: fresh, CellSize: *cellSize}, shapeloom.Files(grown)); err != nil {
		return err
	}
	return compare(ctx, grown, fresh)
}

// batch returns one plan's features, around a centre that moves from North America to Asia.
func batch(random *rand.Rand, plan int) (lines []byte) {
	along := float64(plan) / float64(*plans)
	for i := range *rows {
		x, y := -110+220*along+8*random.NormFloat64(), 35+10*math.Sin(6*along)+5*random.NormFloat64()
		lines = fmt.Appendf(lines, `{"type":"Feature","geometry":{"type":"Point","coordinates":[%.6f,%.6f]},`+
			`"properties":{"id":%d,"speed":%.2f,"name":"ship %d"}}`+"\n", x, y, plan**rows+i, 30*random.Float64(), random.IntN(5000))
	}
	return lines
}

// commits hears from the committer's log how long each plan took, and then its commit alone.
type commits struct {
	slog.Handler
	took chan time.Duration
}

func (commits) Enabled(context.Context, slog.Level) bool { return true }

func (c commits) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn {
		return c.Handler.Handle(ctx, r)
	}
	wanted := r.Message == "committed"
	r.Attrs(func(a slog.Attr) bool {
		wanted = wanted || a.Value.String() == "commit"
		if wanted && a.Key == "took" {
			c.took <- a.Value.Duration()
		}
		return true
	})
	return nil
}

func grow(ctx context.Context, location string, addrs []string, reach []kgo.Opt) error {
	topic := "upkeep-" + manifest.NewID()
	client, err := kgo.NewClient(append(reach, kgo.SeedBrokers(addrs...), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))...)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 2, -1, nil, topic); err != nil {
		return err
	}
	st, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	heard, ended := commits{slog.NewTextHandler(os.Stderr, nil), make(chan time.Duration, 2)}, make(chan error, 1)
	go func() {
		_, err := shapeloom.Run(ctx, shapeloom.Options{
			Index: location, Brokers: addrs, Kafka: reach, Topic: topic, CellSize: *cellSize,
			Interval: 10 * time.Millisecond, Retention: *retention, Log: slog.New(heard),
		})
		ended <- err
		close(ended)
	}()
	defer func() {
		stop()
		<-ended //nolint:errcheck // only waits: a failure before this was reported
	}()

	fmt.Println("| plan | cells | segments | most in a cell | largest segment / cell size | written / live | heap MiB | goroutines | open files | median plan ms | median commit ms |")
	fmt.Println("| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	random, worst := rand.New(rand.NewPCG(*seed, 0)), tally{}
	for plan := 1; plan <= *plans; plan++ {
		if err := client.ProduceSync(ctx, &kgo.Record{Value: batch(random, plan)}).FirstErr(); err != nil {
			return err
		}
		select {
		case took := <-heard.took:
			worst.plans, worst.commits = append(worst.plans, took), append(worst.commits, <-heard.took)
		case err := <-ended:
			return err
		}
		head, err := table.Load(ctx, st)
		if err != nil {
			return err
		}
		worst.see(head)
		if plan%max(1, *plans/10) == 0 {
			worst.print(plan, head)
			worst = tally{}
		}
	}
	return nil
}

// tally is the worst of some consecutive versions.
type tally struct {
	inCell         int
	largest        int64
	plans, commits []time.Duration
}

func (t *tally) see(head *table.Snapshot) {
	inCell := map[manifest.CellID]int{}
	for _, s := range head.Segments {
		inCell[s.Cell]++
		t.inCell, t.largest = max(t.inCell, inCell[s.Cell]), max(t.largest, s.Weight, s.Bytes)
	}
}

func (t *tally) print(plan int, head *table.Snapshot) {
	var live int64
	for _, s := range head.Segments {
		live += s.Bytes
	}
	// Twice, to empty the pools.
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	files, _ := os.ReadDir("/dev/fd")
	fmt.Printf("| %d | %d | %d | %d | %.2f | %.1f | %.1f | %d | %d | %.1f | %.1f |\n", plan, len(head.Layout.Cells), len(head.Segments),
		t.inCell, float64(t.largest)/float64(*cellSize), float64(head.State.Written)/float64(live),
		float64(memory.HeapAlloc)/(1<<20), runtime.NumGoroutine(), len(files), median(t.plans), median(t.commits))
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
