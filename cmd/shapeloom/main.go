// Command shapeloom turns files or a Kafka topic of shapes into indexed GeoParquet.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set by the release script.
var version string

const (
	exitFailed   = 1
	exitUsage    = 2
	exitRejected = 3
)

// errRejected ends a bounded command that finished but stored rejects.
var errRejected = errors.New("some records were rejected")

// usageError is a mistake on the command line that only a command's RunE can see.
type usageError struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	started := false
	root := &cobra.Command{
		Use:   "shapeloom",
		Short: "Turn files or a Kafka topic of shapes into indexed GeoParquet",
		Long: "Turn files or a Kafka topic of shapes into indexed GeoParquet.\n\n" +
			"Connection and deployment flags also read SHAPELOOM_<FLAG>, such as SHAPELOOM_BROKERS.\n" +
			"Exit codes: 0 done, 1 failed, 2 wrong usage, 3 done but some records were rejected.",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(readEnvironment(cmd), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			started = err == nil
			return err
		},
	}
	root.AddCommand(pipelineCommands()...)
	root.AddCommand(queryCommands()...)
	root.AddCommand(inspectCommands()...)
	for _, cmd := range root.Commands() {
		cmd.Args = withUsage(cmd.Args)
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errRejected):
		return exitRejected
	case !started, errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "shapeloom: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return exitUsage
	case cmd.Flag("log-format") != nil && cmd.Flag("log-format").Value.String() == "json":
		slog.New(slog.NewJSONHandler(stderr, nil)).Error("stopped", "cause", err)
		return exitFailed
	default:
		fmt.Fprintf(stderr, "shapeloom: %v\n", err)
		return exitFailed
	}
}

// withUsage has a wrong count of arguments say which are wanted.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("wrong number of arguments: it is shapeloom %s", cmd.Use)
		}
		return nil
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
