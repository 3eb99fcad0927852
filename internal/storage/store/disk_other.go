//go:build !linux

package store

import "os"

func startWriting(*os.File) {}
