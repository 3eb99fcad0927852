//go:build !unix

package broker

import "math"

// MaxPartitions is no limit here, where a process may open any number of files.
func MaxPartitions() int64 { return math.MaxInt32 }
