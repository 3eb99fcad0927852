package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// local is a Store in a folder of a local or shared file system.
type local struct {
	root string
	disk disk
	// durable holds the folders whose own entries are known to be synced.
	durable sync.Map
}

// NewLocal returns the store in a folder, which the first write makes.
func NewLocal(dir string) Store { return &local{root: filepath.Clean(dir), disk: osDisk{}} }

func (l *local) Location(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

// locate keeps a name that was read from a damaged log inside the index.
func (l *local) locate(ctx context.Context, name string) (string, error) {
	if !filepath.IsLocal(filepath.FromSlash(name)) {
		return "", fmt.Errorf("%q is not a name inside %s: %w", name, l.root, fs.ErrInvalid)
	}
	return l.Location(name), ctx.Err()
}

func (l *local) Write(ctx context.Context, name string, fill func(io.Writer) error) error {
	file, err := l.locate(ctx, name)
	if err != nil {
		return err
	}
	if err := l.writeSynced(file, fill); err != nil {
		return err
	}
	return l.disk.syncFolder(filepath.Dir(file))
}

// Create links a finished file into place: unlike a rename, a link fails if the
// name is taken, and unlike O_EXCL it never shows half a file.
func (l *local) Create(ctx context.Context, name string, data []byte) error {
	return l.publish(ctx, name, data, l.disk.link)
}

func (l *local) Replace(ctx context.Context, name string, data []byte) error {
	return l.publish(ctx, name, data, l.disk.rename)
}

// publish makes data durable under a temporary name, and then gives it its own.
func (l *local) publish(ctx context.Context, name string, data []byte, place func(from, to string) error) error {
	file, err := l.locate(ctx, name)
	if err != nil {
		return err
	}
	temporary := l.Location(TemporaryName(path.Dir(name)))
	err = l.writeSynced(temporary, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	placed := place(temporary, file)
	_ = l.disk.remove(temporary) // gone after a rename, and otherwise left to clean-up
	if placed != nil && !errors.Is(placed, fs.ErrExist) {
		return placed
	}
	// Sync for a file that was there too: whoever linked it may have failed
	// before syncing, and our caller is about to build on it.
	if err := l.disk.syncFolder(filepath.Dir(file)); err != nil {
		return err
	}
	return placed
}

// writeSynced fills a new file. It removes the file on failure, to give a full disk its space back.
func (l *local) writeSynced(file string, fill func(io.Writer) error) error {
	f, err := l.create(file)
	if err != nil {
		return err
	}
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err != nil {
		_ = l.disk.remove(file)
	}
	return err
}

func (l *local) create(file string) (diskFile, error) {
	if err := l.makeFolder(filepath.Dir(file)); err != nil {
		return nil, err
	}
	f, err := l.disk.create(file)
	if errors.Is(err, fs.ErrNotExist) { // the folder was deleted since we made it
		l.durable.Clear()
		err = l.makeFolder(filepath.Dir(file))
		if err == nil {
			f, err = l.disk.create(file)
		}
	}
	return f, err
}

// makeFolder makes dir and its parents, durably. It syncs a folder of the index
// that exists already, since its maker may not have got that far.
func (l *local) makeFolder(dir string) error {
	if _, ok := l.durable.Load(dir); ok {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent == dir {
		return nil
	}
	if _, err := os.Stat(parent); parent == l.root || err != nil {
		if err := l.makeFolder(parent); err != nil {
			return err
		}
	}
	made := l.disk.mkdir(dir)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	// The folder above an index need not be ours to read.
	if err := l.disk.syncFolder(parent); err != nil && !errors.Is(err, fs.ErrPermission) {
		if made == nil { // or a retry would trust it
			_ = l.disk.remove(dir)
		}
		return err
	}
	l.durable.Store(dir, true)
	return nil
}

func (l *local) Read(ctx context.Context, name string) ([]byte, error) {
	file, err := l.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

func (l *local) Open(ctx context.Context, name string) (File, error) {
	file, err := l.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	return localFile{f}, nil
}

func (l *local) List(ctx context.Context, folder, after string) ([]Entry, error) {
	dir, err := l.locate(ctx, path.Clean(folder))
	if err != nil {
		return nil, err
	}
	files, err := readNames(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Most calls want the last few files of a long log, so drop the rest before any work.
	prefix := strings.TrimPrefix(path.Clean(folder)+"/", "./")
	files = slices.DeleteFunc(files, func(file string) bool { return prefix+file <= after })
	slices.Sort(files)
	var entries []Entry
	for _, file := range files {
		name := prefix + file
		switch info, err := os.Lstat(filepath.Join(dir, file)); {
		case err == nil && info.IsDir():
		case err == nil:
			entries = append(entries, Entry{Name: name, Size: info.Size(), Modified: info.ModTime()})
		case errors.Is(err, fs.ErrNotExist):
			// Deleted since the folder was read. Leaving it out, as well as the file
			// that took its place, would show a folder that never was.
			entries = append(entries, Entry{Name: name, Modified: time.Now()})
		default:
			return nil, err
		}
	}
	return entries, nil
}

func readNames(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	names, err := f.Readdirnames(-1)
	return names, errors.Join(err, f.Close())
}

// Delete does not sync: a file that a power cut brings back is deleted again.
func (l *local) Delete(ctx context.Context, names ...string) error {
	for _, name := range names {
		file, err := l.locate(ctx, name)
		if err != nil {
			return err
		}
		if err := l.disk.remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

type localFile struct{ *os.File }

func (f localFile) ReadAt(_ context.Context, p []byte, offset int64) error {
	_, err := f.File.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return shortFile(f.Name(), offset+int64(len(p)))
	}
	return err
}

// Gap is about what the page cache copies in the time of a system call.
func (localFile) Gap() int64 { return 8 << 10 }

func shortFile(location string, want int64) error {
	return fmt.Errorf("%s ends before byte %d: %w", location, want, io.ErrUnexpectedEOF)
}
