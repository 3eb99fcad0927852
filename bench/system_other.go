//go:build !linux

package main

import "os"

// peakMemory is not measured here, and shows as a blank.
func peakMemory(*os.ProcessState) int64 { return 0 }

func settle() {}
