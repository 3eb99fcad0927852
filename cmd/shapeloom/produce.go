package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shapeloom/shapeloom"
)

func produceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "produce FILE... --brokers B --topic T",
		Short:   "Publish the shapes of files to a topic",
		Example: "  shapeloom produce airports.csv --brokers localhost:9092 --topic airports --create 4",
		Args:    cobra.MinimumNArgs(1),
	}
	var options shapeloom.ProduceOptions
	var kafka kafkaFlags
	flags := cmd.Flags()
	kafka.register(flags)
	inputFlags(flags, &options.Input)
	flags.StringVar(&options.Topic, "topic", "", "the `TOPIC` to publish to")
	flags.StringVar((*string)(&options.Input.Format.CRS), "crs", "", "the `CRS` of files that declare none: EPSG:n or none")
	flags.BoolVar(&options.Pack, "pack", false, "put many shapes in each record, which is much faster")
	flags.Int32Var(&options.Create, "create", 0, "create the topic, with `N` partitions, if it does not exist")
	_ = cmd.MarkFlagRequired("topic")
	cmd.RunE = func(_ *cobra.Command, files []string) (err error) {
		options.Brokers, options.Kafka, err = kafka.resolve()
		if err != nil {
			return usageError{err}
		}
		if len(options.Brokers) == 0 {
			return usageError{errors.New("--brokers is required")}
		}
		if cmd.Flags().Changed("create") && options.Create < 1 {
			return usageError{errors.New("--create must be 1 or more")}
		}
		bar := newProgress(cmd.ErrOrStderr())
		options.Stdin, options.Progress = cmd.InOrStdin(), func(done, total int64) { bar.show("read", done, total) }
		sent, err := shapeloom.Produce(cmd.Context(), options, shapeloom.Files(files...))
		if bar.clear(); err == nil || sent.Records > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "Published %s, %s, to %s.\n", count(sent.Records, "record"), humanize.IBytes(uint64(sent.Bytes)), options.Topic)
		}
		return classify(cmd.Context(), err)
	}
	return cmd
}
