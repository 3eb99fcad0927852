package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shapeloom/shapeloom"
)

func pipelineCommands() []*cobra.Command {
	return []*cobra.Command{
		buildCommand(), produceCommand(), runCommand(), replayCommand(), removeCommand(),
		committerCommand(), partitionerCommand(), reducerCommand(),
	}
}

func buildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build FILE... -o INDEX",
		Short: "Index files, in this process or through Kafka with --brokers",
		Example: "  shapeloom build airports.csv -o airports.index\n" +
			"  zcat roads.geojsonl.gz | shapeloom build - -o s3://maps/roads --cell-size 32MiB",
		Args: cobra.MinimumNArgs(1),
	}
	f := newPipelineFlags(cmd)
	cmd.Flags().StringVarP(&f.Index, "output", "o", "", "the `INDEX` to make: a folder or s3://bucket/prefix")
	cmd.Flags().BoolVar(&f.Overwrite, "overwrite", false, "replace the index if there is one")
	_ = cmd.MarkFlagRequired("output")
	inputFlags(cmd.Flags(), &f.Input)
	f.layout()
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		f.Stdin = cmd.InOrStdin()
		return f.run(true, func(ctx context.Context, o shapeloom.Options) (shapeloom.Result, error) {
			return shapeloom.Build(ctx, o, shapeloom.Files(files...))
		})
	}
	return cmd
}

func runCommand() *cobra.Command {
	cmd, f := serviceCommand(0, cobra.Command{
		Use:   "run INDEX --brokers B --topic T",
		Short: "Keep an index current with a topic: all three roles in one process",
		Example: "  shapeloom run ships.index --brokers localhost:9092 --topic ships\n" +
			"  shapeloom run ships.index --brokers localhost:9092 --until-caught-up",
	})
	f.deployment()
	return cmd
}

func committerCommand() *cobra.Command {
	cmd, f := serviceCommand(shapeloom.Committer, cobra.Command{
		Use:     "committer INDEX --brokers B --topic T",
		Short:   "Cut plans and commit versions; creates the index if it is absent",
		Example: "  shapeloom committer /data/ships --brokers kafka:9092 --topic ships --listen :9464",
	})
	f.deployment()
	return cmd
}

func partitionerCommand() *cobra.Command {
	cmd, f := serviceCommand(shapeloom.Partitioner, cobra.Command{
		Use:     "partitioner INDEX --brokers B",
		Short:   "Key the source topic's shapes by cell",
		Example: "  shapeloom partitioner /data/ships --brokers kafka:9092",
	})
	f.registry()
	return cmd
}

func reducerCommand() *cobra.Command {
	cmd, _ := serviceCommand(shapeloom.Reducer, cobra.Command{
		Use:     "reducer INDEX --brokers B",
		Short:   "Write and compact segments",
		Example: "  shapeloom reducer /data/ships --brokers kafka:9092 --memory 2GiB",
	})
	return cmd
}

func serviceCommand(roles shapeloom.Role, cmd cobra.Command) (*cobra.Command, *pipelineFlags) {
	f := newPipelineFlags(&cmd)
	f.Roles, cmd.Annotations = roles, map[string]string{serviceAnnotation: "true"}
	f.service()
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		f.Index = args[0]
		return f.run(f.UntilCaughtUp, shapeloom.Run)
	}
	return &cmd, f
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay INDEX --brokers B [--topic T] --from POS [--to POS]",
		Short: "Index a range of a topic, anew or again",
		Long: "Index a range of a topic. A new index gets exactly that range. In an existing one, the\n" +
			"range's rows and rejects are derived again and swapped in with one commit; --format,\n" +
			"--registry, --crs and --type then correct the index's settings.\n\nPOS is " + positions + ".",
		Example: "  shapeloom replay may.index --brokers localhost:9092 --topic ships --from 2026-05-01T00:00:00Z --to 2026-06-01T00:00:00Z\n" +
			"  shapeloom replay ships.index --brokers localhost:9092 --from 0:120,1:75 --format wkt",
		Args: cobra.ExactArgs(1),
	}
	f := newPipelineFlags(cmd)
	f.service()
	f.source()
	cmd.Flags().TextVar(&f.From, "from", f.From, "the `POS` of the range's first record")
	cmd.Flags().TextVar(&f.To, "to", f.To, "the `POS` after its last (default: where the index ends, or latest for a new one)")
	cmd.Flags().BoolVar(&f.AllowCompacted, "allow-compacted", false, "delete the rows whose records the topic no longer has")
	cmd.Flags().BoolVar(&f.AllowRejects, "allow-rejects", false, "go on even if many rows become rejects")
	_ = cmd.MarkFlagRequired("from")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		f.Index = args[0]
		return f.run(true, shapeloom.Replay)
	}
	return cmd
}

// classify gives the library's errors their exit codes and plain words.
func classify(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, shapeloom.ErrOptions):
		return usageError{err}
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted")
	}
	return err
}
