package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shapeloom/shapeloom"
)

func removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove INDEX --brokers B",
		Short: "Remove an index's own topics and consumer groups from Kafka",
		Long: "Remove an index's own topics and consumer groups from Kafka, once its processes are stopped.\n" +
			"The source topic and the index's files stay as they are.",
		Example: "  shapeloom remove ships.index --brokers localhost:9092",
		Args:    cobra.ExactArgs(1),
	}
	var kafka kafkaFlags
	kafka.register(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		brokers, options, err := kafka.resolve()
		if err != nil {
			return usageError{err}
		}
		removed, err := shapeloom.Remove(cmd.Context(), args[0], brokers, options...)
		out := cmd.OutOrStdout()
		for _, topic := range removed.Topics {
			fmt.Fprintln(out, "removed topic", topic)
		}
		for _, group := range removed.Groups {
			fmt.Fprintln(out, "removed group", group)
		}
		if err == nil && len(removed.Topics)+len(removed.Groups) == 0 {
			fmt.Fprintf(out, "nothing to remove: this cluster has no topic or group of %s\n", args[0])
		}
		return classify(cmd.Context(), err)
	}
	return cmd
}
