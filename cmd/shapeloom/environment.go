package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// serviceAnnotation marks the commands that make up a deployment.
const serviceAnnotation = "service"

// fromEnvironment reports whether a variable may stand in for a flag. One that changes
// an answer or gives up data may not: a variable is easily forgotten, or meant for another command.
func fromEnvironment(cmd *cobra.Command, flag string) bool {
	if cmd.Annotations[serviceAnnotation] != "" {
		return flag != "skip-lost" && flag != "help"
	}
	return isConnectionFlag(flag) ||
		slices.Contains([]string{"topic", "registry", "memory", "log-format", "log-level", "listen", "session-timeout", "deadline"}, flag)
}

func variableOf(flag string) string {
	return "SHAPELOOM_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnvironment fills the flags that the command line left unset.
func readEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		name := variableOf(f.Name)
		value := os.Getenv(name)
		if value == "" || f.Changed || !fromEnvironment(cmd, f.Name) {
			return
		}
		if bad := cmd.Flags().Set(f.Name, value); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
		}
	})
	return err
}
