package main

import (
	"os"
	"syscall"
)

// peakMemory returns the most bytes that a process, or any one of its children, held.
func peakMemory(process *os.ProcessState) int64 {
	if usage, ok := process.SysUsage().(*syscall.Rusage); ok {
		return int64(usage.Maxrss) << 10 //nolint:unconvert // it has 32 bits on some processors
	}
	return 0
}

// settle keeps one tool's writes and deletions from landing in the next one's time.
func settle() { syscall.Sync() }
