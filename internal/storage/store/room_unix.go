//go:build linux || darwin

package store

import (
	"math"

	"golang.org/x/sys/unix"
)

func freeBytes(folder string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(folder, &stat) != nil || stat.Blocks == 0 { // as some network mounts answer
		return math.MaxInt64
	}
	return int64(min(float64(stat.Bavail)*float64(stat.Bsize), 1<<62))
}
