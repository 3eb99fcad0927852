package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/engine/monitor"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/schemas"
)

const positions = "earliest, latest, an RFC 3339 time, or partition:offset pairs such as 0:120,1:75"

// minMemory is about what the process needs before it holds a row.
const minMemory = 32 << 20

// pipelineFlags fill shapeloom.Options. Each method registers one group of them.
type pipelineFlags struct {
	shapeloom.Options
	cmd                         *cobra.Command
	kafka                       kafkaFlags
	listen, logFormat, logLevel string
}

func newPipelineFlags(cmd *cobra.Command) *pipelineFlags {
	f := &pipelineFlags{cmd: cmd}
	flags := cmd.Flags()
	f.kafka.register(flags)
	flags.Var((*size)(&f.Memory), "memory", "the memory budget (default: 3/4 of the container's limit, or 224MiB a core)")
	flags.StringVar(&f.logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	flags.StringVar(&f.logLevel, "log-level", "", "`LEVEL`: debug, info, warn or error (default: info, or warn for a command that ends)")
	return f
}

func (f *pipelineFlags) layout() {
	flags := f.cmd.Flags()
	flags.Var((*size)(&f.CellSize), "cell-size", "the uncompressed rows that a cell should hold (default 64MiB)")
	flags.StringVar(&f.Layout, "layout", "", fmt.Sprintf("`NAME` of the method that plans cells: %s (default %s)", strings.Join(cells.Methods(), ", "), cells.Default))
	flags.Func("type", "give a field a column of a type, as `NAME=TYPE`: "+typeNames+"; may be repeated", f.addType)
	flags.StringVar(&f.Cells, "cells", "", "use the cells of this `MASTERFILE`, such as another index's _master.grid")
	flags.StringVar((*string)(&f.CRS), "crs", "", "the coordinates' `CRS`: EPSG:n or none (default: what the input declares, else lon/lat if it could be)")
}

const typeNames = "bool, int, float, time, date, text, bytes, json, or auto to take a stored one back"

func (f *pipelineFlags) addType(text string) error {
	at := strings.LastIndexByte(text, '=')
	name := strings.ToLower(strings.TrimSpace(text[at+1:]))
	var kind schemas.Kind
	if at < 0 || name == "null" || name != "auto" && kind.UnmarshalText([]byte(name)) != nil {
		return errors.New("give NAME=TYPE, where TYPE is " + typeNames)
	}
	if earlier, twice := f.Types[text[:at]]; twice && earlier != kind {
		return fmt.Errorf("%q is given two types", text[:at])
	}
	if f.Types == nil {
		f.Types = map[string]schemas.Kind{}
	}
	f.Types[text[:at]] = kind
	return nil
}

// unset returns the options of a format that were given as empty, to take a stored one back.
func (f *pipelineFlags) unset() (options []string) {
	format := pflag.NewFlagSet("", pflag.ContinueOnError)
	formatFlags(format, new(schemas.Format))
	f.cmd.Flags().Visit(func(given *pflag.Flag) {
		if known := format.Lookup(given.Name); known != nil && given.Name != "format" && given.Value.String() == known.DefValue {
			options = append(options, given.Name)
		}
	})
	return options
}

func (f *pipelineFlags) registry() {
	f.cmd.Flags().StringVar(&f.Registry, "registry", "", "the Schema Registry's `URL`; user:password@ in it is never stored")
}

// source registers the settings of an index that follows a topic.
func (f *pipelineFlags) source() {
	flags := f.cmd.Flags()
	flags.StringVar(&f.Topic, "topic", "", "the source `TOPIC`; an existing index knows its own")
	formatFlags(flags, &f.Format)
	f.registry()
	f.layout()
	flags.DurationVar(&f.Retention, "retention", 0, "how long a replaced version stays readable; stored with the index (default 1h)")
	flags.Var((*size)(&f.PlanSize), "plan-size", "the most uncompressed rows that one commit takes on (default 1GiB)")
	flags.Int32Var(&f.ShufflePartitions, "shuffle-partitions", 0, "`N` partitions of the shuffle topic, and so the most reducers (default 16)")
	flags.DurationVar(&f.Deadline, "deadline", shapeloom.DefaultDeadline, "how long a plan may go without progress")
}

func (f *pipelineFlags) deployment() {
	f.source()
	flags := f.cmd.Flags()
	flags.TextVar(&f.From, "from", f.From, "the `POS` where a new index starts: "+positions+" (default earliest)")
	flags.DurationVar(&f.Interval, "interval", shapeloom.DefaultInterval, "time between commits while there is no backlog")
	flags.BoolVar(&f.UntilCaughtUp, "until-caught-up", false, "end once the index has all that the topic holds now")
	flags.BoolVar(&f.SkipLost, "skip-lost", false, "where retention deleted records before they were indexed, record the gap and go on")
}

func (f *pipelineFlags) service() {
	flags := f.cmd.Flags()
	flags.StringVar(&f.listen, "listen", "", "serve /metrics, /healthz and /readyz at `ADDR`, such as 127.0.0.1:9464")
	flags.DurationVar(&f.SessionTimeout, "session-timeout", shapeloom.DefaultSessionTimeout, "how long a silent process keeps its partitions")
}

// run calls the library. A bounded command shows its progress and sums up.
func (f *pipelineFlags) run(bounded bool, call func(context.Context, shapeloom.Options) (shapeloom.Result, error)) (err error) {
	ctx, stderr, began := f.cmd.Context(), f.cmd.ErrOrStderr(), time.Now()
	f.Brokers, f.Kafka, err = f.kafka.resolve()
	if err != nil {
		return usageError{err}
	}
	if f.Memory != 0 && f.Memory < minMemory {
		return usageError{fmt.Errorf("--memory %s is below the least, %s: give a unit, as in 512MiB", humanize.IBytes(uint64(f.Memory)), humanize.IBytes(minMemory))}
	}
	f.Log, err = f.logger(stderr, bounded)
	if err != nil {
		return usageError{err}
	}
	slog.SetDefault(f.Log) // which is where the producer warns
	if f.listen != "" {
		server, err := monitor.Listen(f.listen)
		if err != nil {
			return err
		}
		defer server.Close()
		f.Metrics, f.Ready = server.Registry, server.SetReady
		f.Log.Info("listening", "address", server.Addr())
	}
	if f.cmd.Flag("topic") != nil {
		f.Unset = f.unset()
	}
	f.budget()
	if !bounded {
		_, err := call(ctx, f.Options)
		return classify(ctx, err)
	}
	bar := newProgress(stderr)
	f.Progress = bar.show
	result, err := call(ctx, f.Options)
	bar.clear()
	if err != nil {
		return classify(ctx, err)
	}
	return summarize(stderr, f.Index, result, time.Since(began))
}

// ballast is never touched, so it takes no memory. But the collector counts it, and so
// lets half as much garbage gather even while little else is live.
var ballast []byte

// budget keeps the garbage collector to the budget. Nearly all garbage is Kafka's
// buffers: a fixed allowance for them costs fewer collections than a share of a small
// heap, and fewer page faults than a share of a large one.
func (f *pipelineFlags) budget() {
	if f.Memory == 0 {
		f.Memory = shapeloom.DefaultMemory()
	}
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" && ballast == nil {
		ballast = make([]byte, min(f.Memory/2, 192<<20))
		debug.SetMemoryLimit(f.Memory + int64(len(ballast)))
		debug.SetGCPercent(50)
	}
}

func (f *pipelineFlags) logger(w io.Writer, bounded bool) (*slog.Logger, error) {
	level := slog.LevelInfo
	if bounded && f.logFormat == "text" {
		level = slog.LevelWarn
	}
	if f.logLevel != "" && level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fmt.Errorf("unknown log level %q: choose debug, info, warn or error", f.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("unknown log format %q: choose text or json", f.logFormat)
}

// size is a flag such as 64MiB.
type size int64

func (s *size) Type() string { return "SIZE" }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64/4 {
		return fmt.Errorf("%q is not a size: give one such as 64MiB", text)
	}
	*s = size(n)
	return nil
}
