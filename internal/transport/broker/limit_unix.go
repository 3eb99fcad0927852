//go:build unix

package broker

import (
	"math"
	"syscall"
)

// MaxPartitions is how many partitions fit in half of the files that the process may
// open. The broker keeps two open for each.
func MaxPartitions() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int64(min(max(limit.Cur/4, 1), math.MaxInt32))
}
