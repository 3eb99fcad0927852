package main

import "github.com/spf13/cobra"

func pipelineCommands() []*cobra.Command { return nil }
