package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting is only a hint: a failure to write shows in Sync.
func startWriting(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
