//go:build !linux && !darwin

package store

import "math"

func freeBytes(string) int64 { return math.MaxInt64 }
