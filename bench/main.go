// Command bench runs shapeloom beside its peers on the same inputs, checks that
// their answers agree, and prints Markdown tables. Run it from the repository's
// root, on Linux; bench/README.md explains what it measures.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/shapeloom/shapeloom/bench/dataset"
)

// bench is one run: what was asked for, and where it works.
type bench struct {
	works, sets, formats, peers []string
	seed                        uint64
	size                        float64
	repeats, windows, rate      int
	duration                    time.Duration
	prepare                     bool

	// home keeps the peers and the inputs between runs, and scratch lasts for this one.
	home, data, scratch string
	shapeloom           string
	// faults are the tools that failed or gave another answer.
	faults []error
}

var (
	works = map[string]func(*bench, context.Context, dataset.Set) error{
		"build": (*bench).build, "scale": (*bench).scale,
		"window": (*bench).window, "nearest": (*bench).nearest, "cold": (*bench).cold,
		"backlog": (*bench).backlog, "freshness": (*bench).freshness, "cores": (*bench).cores,
	}
	// pingWorks have an input of their own, whatever the sets.
	pingWorks = map[string]func(*bench, context.Context) error{"pings": (*bench).pings, "formats": (*bench).recordFormats}
	workNames = []string{"build", "cores", "window", "nearest", "cold", "backlog", "pings", "formats", "freshness", "scale"}
	peerNames = []string{"duckdb", "pyarrow", "sedonadb", "gpio", "gdal", "flatgeobuf", "postgis", "spark", "librdkafka"}
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) > 2 && os.Args[1] == launchArgument {
		err = launch(ctx, os.Args[2:])
	} else {
		err = parseFlags().run(ctx)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() *bench {
	b := new(bench)
	list := func(p *[]string, name string, all []string) {
		pflag.StringSliceVar(p, name, all, "which "+name+" to run, separated by commas")
	}
	list(&b.works, "works", workNames)
	list(&b.sets, "sets", dataset.Names)
	list(&b.formats, "formats", dataset.Formats)
	list(&b.peers, "peers", peerNames)
	pflag.Uint64Var(&b.seed, "seed", 1, "seed of the synthetic sets and the windows")
	pflag.Float64Var(&b.size, "size", 1, "size of the synthetic sets; 1 is 2M polygons, 5M points and 3M pings")
	pflag.IntVar(&b.repeats, "repeats", 3, "runs of shapeloom and of the peers within 1.3 times the fastest; the others run once")
	pflag.IntVar(&b.windows, "windows", 100, "queries in a run; the first half warms up")
	pflag.IntVar(&b.rate, "rate", 50_000, "records a second for freshness")
	pflag.DurationVar(&b.duration, "duration", 30*time.Second, "how long to publish for freshness")
	pflag.BoolVar(&b.prepare, "prepare", false, "install the peers and write the inputs, but measure nothing")
	pflag.StringVar(&b.home, "home", defaultHome(), "folder for the peers and the inputs, which may be deleted at any time")
	pflag.StringVar(&b.data, "data", "../shared/data/large", "folder of the real sets")
	pflag.StringVar(&b.shapeloom, "shapeloom", "", "a binary to measure in place of one built from this checkout")
	pflag.Parse()
	return b
}

func defaultHome() string {
	cache, err := os.UserCacheDir()
	if err != nil || os.Geteuid() == 0 {
		cache = "/var/cache" // PostgreSQL will not run as root, and no other user can enter root's home
	}
	return filepath.Join(cache, "shapeloom-bench")
}

func (b *bench) validate() error {
	within := func(flag string, chosen, all []string) error {
		for _, name := range chosen {
			if !slices.Contains(all, name) {
				return fmt.Errorf("--%s: %q is not one of %s", flag, name, strings.Join(all, ", "))
			}
		}
		return nil
	}
	if _, err := os.Stat(peersFolder); err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	if min(b.repeats, b.windows, b.rate) < 1 || b.duration <= 0 {
		return errors.New("--repeats, --windows, --rate and --duration must be positive")
	}
	return errors.Join(within("works", b.works, workNames), within("sets", b.sets, dataset.Names),
		within("formats", b.formats, dataset.Formats), within("peers", b.peers, peerNames))
}

func (b *bench) run(ctx context.Context) (err error) {
	if err := b.validate(); err != nil {
		return err
	}
	b.home, err = filepath.Abs(b.home)
	if err != nil {
		return err
	}
	if err := b.install(ctx); err != nil {
		return err
	}
	b.scratch, err = os.MkdirTemp(b.home, "scratch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if !b.prepare {
		if b.shapeloom == "" {
			b.shapeloom = filepath.Join(b.scratch, "shapeloom")
			if err := quietly(ctx, "go", "build", "-o", b.shapeloom, "./cmd/shapeloom"); err != nil {
				return err
			}
		}
		fmt.Printf("`go run ./bench %s` on %d cores, %s/%s. A ratio is the time over shapeloom's.\n",
			strings.Join(os.Args[1:], " "), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	}
	for _, work := range b.works {
		inputs := b.sets
		if pingWorks[work] != nil {
			inputs = []string{"pings"}
		}
		for _, name := range inputs {
			err := b.do(ctx, work, name)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				b.fault(fmt.Errorf("%s on %s: %w", work, name, err))
			}
		}
	}
	return errors.Join(b.faults...)
}

func (b *bench) do(ctx context.Context, work, input string) error {
	if onPings := pingWorks[work]; onPings != nil {
		return onPings(b, ctx)
	}
	set, err := dataset.Find(input, b.seed, b.size, b.data)
	if err != nil {
		return err
	}
	return works[work](b, ctx, set)
}

// fault notes a failure and lets the run go on, since the rest is still worth having.
func (b *bench) fault(err error) {
	log.Print(err)
	summary, _, _ := strings.Cut(err.Error(), "\n")
	b.faults = append(b.faults, errors.New(summary))
}
