// Package store keeps an index's files in a folder or in S3. It owns durability
// and atomicity, and knows nothing of what the files hold.
package store

import (
	"context"
	"io"
	"time"
)

// Store is a tree of files with slash-separated names. It is safe for concurrent
// use, by several processes too. A missing file gives an error that is
// fs.ErrNotExist.
type Store interface {
	// Write stores what fill writes under a name that was never used. The file is
	// durable once Write returns nil. After an error, part of it may exist.
	Write(ctx context.Context, name string, fill func(io.Writer) error) error

	// Create stores data, whole and durably, only if name is absent, and otherwise
	// returns an error that is fs.ErrExist. After any error, that one included, the
	// file may be ours all the same: read it back to learn. After fs.ErrExist the
	// file is durable, whoever wrote it.
	Create(ctx context.Context, name string, data []byte) error

	// Replace durably stores data so that readers see the old or the new content,
	// never a mix. After an error either may hold. A retry is safe.
	Replace(ctx context.Context, name string, data []byte) error

	// Read returns a whole file.
	Read(ctx context.Context, name string) ([]byte, error)

	// Open returns a file for ranged reads. It may leave a missing file for the
	// first read to find.
	Open(ctx context.Context, name string) (File, error)

	// List returns the files directly in folder ("" for the root) whose names sort
	// after the given one, which includes the folder, in order. A missing folder is empty.
	List(ctx context.Context, folder, after string) ([]Entry, error)

	// Delete removes files. One that is already gone is not an error.
	Delete(ctx context.Context, names ...string) error

	// Location returns the path or URL by which other programs reach name.
	Location(name string) string
}

// File is an open file, safe for concurrent use.
type File interface {
	// ReadAt fills p from offset, or returns an error: io.ErrUnexpectedEOF if the file is too short.
	ReadAt(ctx context.Context, p []byte, offset int64) error
	// Gap is how many unwanted bytes cost less to read than a second call.
	Gap() int64
	io.Closer
}

// Entry is one listed file.
type Entry struct {
	// Name includes the folder.
	Name     string
	Size     int64
	Modified time.Time
}
