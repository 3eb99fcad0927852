package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/render/export"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

func queryCommands() []*cobra.Command { return []*cobra.Command{queryCommand(), plotCommand()} }

// queryFlags are what query takes beside the fields of an index.Query.
type queryFlags struct {
	readFlags
	index.Query
	k      int64
	count  bool
	format export.Format
}

func queryCommand() *cobra.Command {
	var f queryFlags
	cmd := &cobra.Command{
		Use:   "query INDEX",
		Short: "Find rows by place, distance and time",
		Long: "Print the rows that pass every filter given, or all of them.\n\n" +
			"On a lon/lat index distances are metres, and --bbox 170,-10,-170,10 crosses 180 degrees.\n" +
			"Otherwise they are in the unit of the index's CRS.",
		Example: "  shapeloom query airports --bbox -74.3,40.5,-73.7,40.9\n" +
			"  shapeloom query airports --nearest -122.4,37.8 -k 3 --format csv\n" +
			"  shapeloom query airports --nearest -122.4,37.8 --within 50000 --count\n" +
			"  shapeloom query airports -o airports.parquet",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.settle(cmd); err != nil {
				return usageError{err}
			}
			return f.read(cmd, args[0], func(x *index.Index, w io.Writer) error { return f.answer(cmd, x, w) })
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	windowFlag(flags, &f.Window, "keep shapes with a point in the window `X1,Y1,X2,Y2`, edges included")
	flags.StringVar(&f.Intersects, "intersects", "", "keep shapes that share a point with a geometry in `WKT`")
	numbersFlag(flags, "nearest", "order by distance from the point `X,Y`", func(n []float64) { f.Nearest = &index.Point{X: n[0], Y: n[1]} })
	flags.Int64VarP(&f.k, "k", "k", 0, "keep the `N` nearest (default 1, or all with --within or --limit)")
	numbersFlag(flags, "within", "keep shapes no further than `DISTANCE` from --nearest", func(n []float64) { f.Within = &n[0] })
	timeFlag(flags, &f.Since, "since", "keep records from this `TIME` on: RFC 3339, a day in UTC, or an age such as 15m")
	timeFlag(flags, &f.Until, "until", "keep records before this `TIME`")
	flags.Int64Var(&f.Limit, "limit", 0, "stop after `N` rows")
	flags.BoolVar(&f.count, "count", false, "print only the number of rows")
	flags.StringSliceVar(&f.Columns, "columns", nil, "show only the attributes with these `NAMES`, in this order")
	flags.BoolVar(&f.Origin, "origin", false, "also show each row's record: _key, _partition, _offset, _timestamp and _row")
	flags.Func("format", "output `FORMAT`: geojsonl, geojson, csv or parquet (default: by -o's extension, else geojsonl)",
		func(name string) (err error) {
			f.format, err = export.ParseFormat(name)
			return err
		})
	f.register(flags)
	return cmd
}

// settle checks the flags against each other and fills in the defaults.
func (f *queryFlags) settle(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	switch {
	case f.Nearest == nil && (given("k") || given("within")):
		return errors.New("-k and --within need a point: add --nearest X,Y")
	case given("k") && f.k < 1, given("limit") && f.Limit < 1:
		return errors.New("-k and --limit must be 1 or more")
	case given("intersects") && f.Intersects == "":
		return errors.New("--intersects is empty: give a geometry in WKT")
	case f.count && (given("format") || given("columns") || f.Origin):
		return errors.New("--count prints only a number: leave out --format, --columns and --origin")
	case given("k") && (f.Limit == 0 || f.k < f.Limit):
		f.Limit = f.k
	case f.Nearest != nil && f.Within == nil && f.Limit == 0:
		f.Limit = 1
	}
	if f.format == "" && !f.count {
		f.format, err = export.FormatOf(f.output)
		if err != nil {
			return fmt.Errorf("%w; to write %s all the same, choose one with --format", err, f.output)
		}
	}
	if f.format == export.Parquet {
		return f.refuseTerminal(cmd)
	}
	return nil
}

func (f *queryFlags) answer(cmd *cobra.Command, x *index.Index, w io.Writer) error {
	if f.count {
		count, err := x.Count(cmd.Context(), f.Query)
		if err == nil {
			_, err = fmt.Fprintln(w, count)
		}
		return err
	}
	return x.Export(cmd.Context(), w, f.format, f.Query)
}

func plotCommand() *cobra.Command {
	var f readFlags
	var options index.PlotOptions
	cmd := &cobra.Command{
		Use:     "plot INDEX -o FILE.png",
		Short:   "Draw the shapes' density, with the cells over it",
		Example: "  shapeloom plot airports --bbox -126,24,-66,50 -o airports.png",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains([]string{"", ".png"}, strings.ToLower(filepath.Ext(f.output))) {
				return usageError{fmt.Errorf("plot writes PNG, so %s should end in .png", f.output)}
			}
			if options.Width == 0 { // which the library takes for its default
				return usageError{errors.New("--width cannot be 0: leave it out for the default")}
			}
			if err := f.refuseTerminal(cmd); err != nil {
				return usageError{err}
			}
			return f.read(cmd, args[0], func(x *index.Index, w io.Writer) error { return x.Plot(cmd.Context(), w, options) })
		},
	}
	flags := cmd.Flags()
	windowFlag(flags, &options.Window, "show the window `X1,Y1,X2,Y2` (default: every shape)")
	flags.IntVar(&options.Width, "width", index.DefaultPlotWidth, "the picture's width in `PIXELS`")
	flags.BoolVar(&options.NoCells, "no-cells", false, "leave out the cells")
	f.register(flags)
	return cmd
}

// readFlags say which version to read, and where the result goes.
type readFlags struct {
	version int64
	output  string
}

func (f *readFlags) register(flags *pflag.FlagSet) {
	flags.Int64Var(&f.version, "version", 0, "read version `N` (default: the newest)")
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE` (default: standard output)")
}

func (f *readFlags) toStdout() bool {
	return slices.Contains([]string{"", "-", "/dev/stdout"}, f.output)
}

func (f *readFlags) refuseTerminal(cmd *cobra.Command) error {
	if out, ok := cmd.OutOrStdout().(*os.File); ok && f.toStdout() && term.IsTerminal(int(out.Fd())) {
		return errors.New("the output is binary: name a file with -o")
	}
	return nil
}

func (f *readFlags) checkOutput() error {
	switch {
	case f.toStdout():
		return nil
	case store.IsURL(f.output):
		return fmt.Errorf("-o writes only local files: write one, and copy it to %s", f.output)
	}
	return table.CheckOutside(f.output)
}

// openIndex opens version if --version was given, and else the newest.
func openIndex(cmd *cobra.Command, location string, version schemas.Version) (*index.Index, error) {
	if cmd.Flags().Changed("version") {
		return index.OpenVersion(cmd.Context(), location, version)
	}
	return index.Open(cmd.Context(), location)
}

// read opens the index and the output for write.
func (f *readFlags) read(cmd *cobra.Command, location string, write func(*index.Index, io.Writer) error) error {
	if err := f.checkOutput(); err != nil {
		return usageError{err}
	}
	x, err := openIndex(cmd, location, schemas.Version(f.version))
	if err != nil {
		return err
	}
	defer x.Close()
	fill := func(w io.Writer) error { return write(x, w) }
	if f.toStdout() {
		signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is an error, which ToPipe forgives
		err = export.ToPipe(cmd.OutOrStdout(), fill)
	} else {
		err = export.ToFile(f.output, fill)
	}
	if errors.Is(err, index.ErrQuery) {
		return usageError{err}
	}
	return err
}

// numbersFlag takes as many numbers as the quoted word in usage has parts.
func numbersFlag(flags *pflag.FlagSet, name, usage string, set func([]float64)) {
	form := strings.Split(usage, "`")[1]
	flags.Func(name, usage, func(text string) error {
		var numbers []float64
		for field := range strings.SplitSeq(text, ",") {
			n, ok := number.Parse([]byte(strings.TrimSpace(field)))
			if !ok || strings.Count(text, ",") != strings.Count(form, ",") {
				return fmt.Errorf("give %s in plain numbers", form)
			}
			numbers = append(numbers, n)
		}
		set(numbers)
		return nil
	})
}

func windowFlag(flags *pflag.FlagSet, window **schemas.Box, usage string) {
	numbersFlag(flags, "bbox", usage, func(n []float64) { *window = &schemas.Box{MinX: n[0], MinY: n[1], MaxX: n[2], MaxY: n[3]} })
}

func timeFlag(flags *pflag.FlagSet, t *time.Time, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		if v := typing.InferString([]byte(text)); v.Kind() == schemas.Time || v.Kind() == schemas.Date {
			*t = v.Time()
		} else if age, err := time.ParseDuration(text); err == nil && age >= 0 {
			*t = time.Now().Add(-age)
		} else {
			return errors.New("give a time with its zone (2026-03-01T12:00:00Z), a day (2026-03-01) or an age (15m)")
		}
		return nil
	})
}
