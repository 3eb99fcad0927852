package main

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shapeloom/shapeloom/internal/inspect"
	"github.com/shapeloom/shapeloom/schemas"
)

func inspectCommands() []*cobra.Command {
	return []*cobra.Command{statusCommand(), verifyCommand(), filesCommand(), rejectsCommand()}
}

// inspecting makes cmd run on a version of the index that its argument names.
func inspecting(cmd *cobra.Command, run func(context.Context, inspect.Index) error) *cobra.Command {
	number := cmd.Flags().Uint64("version", 0, "read version `N` in place of the newest")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var wanted *schemas.Version
		if cmd.Flags().Changed("version") {
			wanted = new(schemas.Version(min(*number, math.MaxInt64)))
		}
		x, err := inspect.Open(cmd.Context(), args[0], wanted)
		if err != nil {
			return err
		}
		return run(cmd.Context(), x)
	}
	return cmd
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status INDEX",
		Short: "Sum up an index: its rows, extent, columns, cells, offsets and recent versions",
		Long:  "Sum up an index from its log.",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return inspecting(cmd, func(ctx context.Context, x inspect.Index) error {
		status, err := x.Status(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return status.WriteJSON(cmd.OutOrStdout())
		}
		return status.WriteText(cmd.OutOrStdout())
	})
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify INDEX",
		Short: "Read a whole index and check it",
		Long: "Read a whole index and check its log, checksums, boxes, counts and offsets, that no row is\n" +
			"stored twice, and that _master.grid matches the log. Print each fault, and exit 1 if there is any.",
	}
	return inspecting(cmd, func(ctx context.Context, x inspect.Index) error { return x.Verify(ctx, cmd.OutOrStdout()) })
}

func filesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "files INDEX",
		Short: "List the live segments, for tools that read plain GeoParquet",
	}
	edges := cmd.Flags().Float64Slice("bbox", nil, "only segments that may hold a shape in the window `X1,Y1,X2,Y2`")
	cmd.Flag("bbox").DefValue = ""
	return inspecting(cmd, func(_ context.Context, x inspect.Index) error {
		var window *schemas.Box
		if e := *edges; cmd.Flags().Changed("bbox") {
			if len(e) != 4 || slices.ContainsFunc(e, func(f float64) bool { return math.IsNaN(f) || math.IsInf(f, 0) }) {
				return usageError{errors.New("--bbox takes four numbers: X1,Y1,X2,Y2")}
			}
			window = &schemas.Box{MinX: e[0], MinY: e[1], MaxX: e[2], MaxY: e[3]}
		}
		err := x.WriteFiles(cmd.OutOrStdout(), window)
		if errors.Is(err, inspect.ErrWindow) {
			return usageError{err}
		}
		return err
	})
}

func rejectsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rejects INDEX",
		Short: "Print the input that could not be read, with its place and the reason, as JSON lines",
	}
	return inspecting(cmd, func(ctx context.Context, x inspect.Index) error { return x.WriteRejects(ctx, cmd.OutOrStdout()) })
}
