package store

import (
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
)

// disk is the calls that change a file system. Durability lies in their order,
// so tests put a model of a power cut in its place.
type disk interface {
	mkdir(path string) error
	// create fails if path exists.
	create(path string) (diskFile, error)
	link(from, to string) error
	rename(from, to string) error
	remove(path string) error
	syncFolder(path string) error
}

type diskFile interface {
	io.WriteCloser
	Sync() error
}

// osDisk leaves permissions to the umask, since other users' programs read an index.
type osDisk struct{}

func (osDisk) mkdir(path string) error      { return os.Mkdir(path, 0o777) }
func (osDisk) link(from, to string) error   { return os.Link(from, to) }
func (osDisk) rename(from, to string) error { return os.Rename(from, to) }
func (osDisk) remove(path string) error     { return os.Remove(path) }

func (osDisk) create(path string) (diskFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &eagerFile{file: file}, nil
}

// eagerFile has the disk work while the file is still being filled, so that Sync has little left to wait for.
type eagerFile struct {
	file    *os.File
	pending int
}

func (f *eagerFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	f.pending += n
	if f.pending >= 2<<20 {
		f.pending = 0
		startWriting(f.file)
	}
	return n, err
}

func (f *eagerFile) Sync() error  { return f.file.Sync() }
func (f *eagerFile) Close() error { return f.file.Close() }

func (osDisk) syncFolder(path string) error { return SyncFolder(path) }

// SyncFolder makes the names in a local folder durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // which has no such call
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // as on some network mounts
		err = nil
	}
	return errors.Join(err, folder.Close())
}
