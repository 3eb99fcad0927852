package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

// Open returns the store at a folder's path or an s3://bucket/prefix URL. It
// creates nothing, and the location need not exist yet.
func Open(ctx context.Context, location string) (Store, error) {
	st, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	return wrapped(ctx, st), nil
}

func open(ctx context.Context, location string) (Store, error) {
	if location == "" {
		return nil, errors.New("the index's path is empty: name a folder or s3://bucket/prefix")
	}
	if rest, ok := strings.CutPrefix(location, "s3://"); ok {
		return openS3(ctx, rest)
	}
	if IsURL(location) {
		scheme, _, _ := strings.Cut(location, ":")
		return nil, fmt.Errorf("an index cannot be kept at a %s:// URL: name a folder or s3://bucket/prefix", scheme)
	}
	if info, err := os.Stat(location); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, but an index is a folder: name another path", location)
	}
	return NewLocal(location), nil
}

// IsURL reports whether location is anything but a local path.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Room returns how many more bytes st can take, or the largest int64 if nothing says.
func Room(st Store) int64 {
	if IsURL(st.Location("")) {
		return math.MaxInt64
	}
	return freeBytes(st.Location(""))
}

// temporaryPrefix hides a file from Delta, Hadoop and Arrow readers.
const temporaryPrefix = ".shapeloom-tmp-"

// TemporaryName returns a new name in folder for which IsTemporary holds.
func TemporaryName(folder string) string { return path.Join(folder, temporaryPrefix+manifest.NewID()) }

// IsTemporary reports whether name is scratch of this package's, which a crash
// may leave behind. Deleting one that is in use fails that operation and no more.
func IsTemporary(name string) bool { return strings.HasPrefix(path.Base(name), temporaryPrefix) }

// probeTimeout lets a role name an unreachable store soon after it starts.
const probeTimeout = 12 * time.Second

// Probe checks that st can be written and refuses to create a file twice, on
// which exactly-once commits rest. It makes the index's folder and leaves it empty.
func Probe(ctx context.Context, st Store) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	name := TemporaryName("")
	// The name is new, so it can exist only by a retry of this same create.
	if err := st.Create(ctx, name, []byte("first")); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot write to %s: %w", st.Location(""), err)
	}
	second := st.Create(ctx, name, []byte("second"))
	deleted := st.Delete(ctx, name)
	switch {
	case second == nil:
		return fmt.Errorf("%s let a file be created twice, so two committers could overwrite each other: "+
			"use a store that honours If-None-Match", st.Location(""))
	case !errors.Is(second, fs.ErrExist):
		return fmt.Errorf("cannot write to %s: %w", st.Location(""), second)
	case deleted != nil:
		return fmt.Errorf("cannot delete from %s: %w", st.Location(""), deleted)
	}
	return nil
}
