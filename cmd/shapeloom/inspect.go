package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/render/report"
	"github.com/shapeloom/shapeloom/schemas"
)

func inspectCommands() []*cobra.Command {
	return []*cobra.Command{statusCommand(), verifyCommand(), filesCommand(), rejectsCommand()}
}

// inspecting makes cmd run on a version of the index that its argument names.
func inspecting(cmd *cobra.Command, run func(context.Context, *index.Index) error) *cobra.Command {
	number := cmd.Flags().Uint64("version", 0, "read version `N` (default: the newest)")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		x, err := openIndex(cmd, args[0], schemas.Version(min(*number, math.MaxInt64)))
		if err != nil {
			return err
		}
		defer x.Close()
		return run(cmd.Context(), x)
	}
	return cmd
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status INDEX",
		Short:   "Sum up an index: its rows, extent, columns, cells, offsets and recent versions",
		Long:    "Sum up an index from its log. Given --brokers, also show how far it lags behind its topic.",
		Example: "  shapeloom status airports.index\n  shapeloom status ships.index --brokers localhost:9092 --json",
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	var cluster kafkaFlags
	cluster.register(cmd.Flags())
	return inspecting(cmd, func(ctx context.Context, x *index.Index) error {
		brokers, options, err := cluster.resolve()
		if err != nil {
			return usageError{err}
		}
		status, err := x.Status(ctx)
		if err != nil {
			return err
		}
		// The index's own figures are worth having even when Kafka is down.
		lagErr := measureLag(ctx, status, brokers, options)
		if *asJSON {
			return errors.Join(report.StatusJSON(cmd.OutOrStdout(), status), lagErr)
		}
		return errors.Join(report.StatusText(cmd.OutOrStdout(), status), lagErr)
	})
}

func measureLag(ctx context.Context, status *index.Status, brokers []string, options []kgo.Opt) error {
	if len(brokers) == 0 {
		return nil
	}
	if err := shapeloom.MeasureLag(ctx, status, brokers, options...); err != nil {
		return fmt.Errorf("measuring lag: %w", err)
	}
	return nil
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify INDEX",
		Short: "Read a whole index and check it",
		Long: "Read a whole index and check its log, checksums, boxes, counts and offsets, that no row is\n" +
			"stored twice, and that _master.grid matches the log. Print each fault, and exit 1 if there is any.",
		Example: "  shapeloom verify airports.index",
	}
	return inspecting(cmd, func(ctx context.Context, x *index.Index) error {
		found, err := x.Verify(ctx)
		if err != nil {
			report.Faults(cmd.OutOrStdout(), found.Faults)
			return err
		}
		return report.Sound(cmd.OutOrStdout(), found)
	})
}

func filesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "files INDEX",
		Short:   "List the live segments, for tools that read plain GeoParquet",
		Example: "  shapeloom files airports.index --bbox -107,25,-93,37",
	}
	var window *schemas.Box
	windowFlag(cmd.Flags(), &window, "list only the segments that may hold a shape in the window `X1,Y1,X2,Y2`")
	return inspecting(cmd, func(_ context.Context, x *index.Index) error {
		files, err := x.Files(window)
		if err != nil {
			return usageError{err}
		}
		return report.Files(cmd.OutOrStdout(), files)
	})
}

func rejectsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rejects INDEX",
		Short:   "Print the input that could not be read, with its place and the reason, as JSON lines",
		Example: "  shapeloom rejects ships.index | jq -r .reason",
	}
	return inspecting(cmd, func(ctx context.Context, x *index.Index) error {
		return report.Rejects(cmd.OutOrStdout(), x.Rejects(ctx))
	})
}
