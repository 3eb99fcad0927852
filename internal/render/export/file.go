package export

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
)

// ToFile puts what fill writes at path, whole or not at all: after an error, a
// file that was there is as it was. A device or a pipe is written as it is.
func ToFile(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(ToPipe(f, fill), f.Close())
	}
	mode := fs.FileMode(0o666)
	if err == nil {
		mode = old.Mode().Perm()
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
	}
	scratch := filepath.Join(filepath.Dir(path), ".shapeloom-"+manifest.NewID())
	f, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(scratch)
	if err := errors.Join(fill(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, path)
}

// ToPipe lets fill write to w. It is no error if w's reader stops reading, as head does.
func ToPipe(w io.Writer, fill func(io.Writer) error) error {
	p := &pipe{w: w}
	if err := fill(p); !p.closed {
		return err
	}
	return nil
}

// pipe tells the output's broken pipe from one on a connection to the store.
type pipe struct {
	w      io.Writer
	closed bool
}

func (p *pipe) Write(b []byte) (int, error) {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	n, err := p.w.Write(b)
	p.closed = p.closed || errors.Is(err, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData))
	return n, err
}
