package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

var errDisk = errors.New("injected disk error")

// inode is a file as the running system sees it, and as the platter has it.
type inode struct{ cached, synced string }

// modelDisk works on the real disk, and tracks what a power cut would leave.
type modelDisk struct {
	osDisk
	top string
	// cached is the names that exist. Those in synced survive a power cut, and the rest may.
	cached, synced map[string]*inode
	calls, failAt  int
	// before runs ahead of each call.
	before func()
}

func newModelDisk(top string, failAt int) *modelDisk {
	return &modelDisk{top: top, cached: map[string]*inode{}, synced: map[string]*inode{}, failAt: failAt}
}

func (d *modelDisk) call(actual func() error, model func()) error {
	d.before()
	d.calls++
	if d.calls == d.failAt {
		return errDisk
	}
	err := actual()
	if err == nil {
		model()
	}
	return err
}

func (d *modelDisk) mkdir(path string) error {
	return d.call(func() error { return d.osDisk.mkdir(path) }, func() { d.cached[path] = &inode{} })
}

func (d *modelDisk) link(from, to string) error {
	return d.call(func() error { return d.osDisk.link(from, to) }, func() { d.cached[to] = d.cached[from] })
}

func (d *modelDisk) rename(from, to string) error {
	return d.call(func() error { return d.osDisk.rename(from, to) }, func() {
		d.cached[to] = d.cached[from]
		delete(d.cached, from)
	})
}

func (d *modelDisk) remove(path string) error {
	return d.call(func() error { return d.osDisk.remove(path) }, func() { delete(d.cached, path) })
}

func (d *modelDisk) syncFolder(dir string) error {
	return d.call(func() error { return nil }, func() {
		maps.DeleteFunc(d.synced, func(path string, _ *inode) bool { return filepath.Dir(path) == dir })
		for path, node := range d.cached {
			if filepath.Dir(path) == dir {
				d.synced[path] = node
			}
		}
	})
}

func (d *modelDisk) create(path string) (diskFile, error) {
	f := &modelFile{disk: d, node: &inode{}}
	return f, d.call(func() (err error) {
		f.diskFile, err = d.osDisk.create(path)
		return err
	}, func() { d.cached[path] = f.node })
}

// survives returns what path is sure to hold after a power cut, or "".
func (d *modelDisk) survives(path string) string {
	for p := path; p != d.top; p = filepath.Dir(p) {
		if d.synced[p] == nil {
			return ""
		}
	}
	return d.synced[path].synced
}

type modelFile struct {
	diskFile
	disk *modelDisk
	node *inode
}

func (f *modelFile) Write(p []byte) (n int, err error) {
	err = f.disk.call(func() error {
		n, err = f.diskFile.Write(p)
		return err
	}, func() { f.node.cached += string(p) })
	return n, err
}

func (f *modelFile) Sync() error {
	return f.disk.call(func() error { return nil }, func() { f.node.synced = f.node.cached })
}

// TestDurability fails each call to the disk in turn, and then retries the operation.
func TestDurability(t *testing.T) {
	ctx := t.Context()
	write := func(st Store, name, text string) error {
		return st.Write(ctx, name, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
	}
	create := func(st Store, name, text string) error { return st.Create(ctx, name, []byte(text)) }
	replace := func(st Store, name, text string) error { return st.Replace(ctx, name, []byte(text)) }
	script := []struct {
		op         func(st Store, name, text string) error
		name, text string
	}{
		{create, "log/0", "zero"}, {write, "segment", "rows"}, {write, "rejects/segment", "bad rows"},
		{replace, "master", "old"}, {replace, "master", "new"}, {create, "log/1", "one"},
	}
	for failAt := 1; ; failAt++ {
		d := newModelDisk(t.TempDir(), failAt)
		st := &local{root: filepath.Join(d.top, "parent", "index"), disk: d}
		d.before = func() {
			for _, name := range []string{"log/0", "log/1", "master"} {
				if node := d.cached[st.Location(name)]; node != nil && (node.synced == "" || node.synced != node.cached) {
					t.Fatalf("call %d: a power cut could leave %s torn", d.calls, name)
				}
			}
		}
		for i, s := range script {
			err := s.op(st, s.name, s.text)
			if errors.Is(err, errDisk) {
				if s.name == "segment" || s.name == "rejects/segment" { // a written name is never used again
					s.name += fmt.Sprint(i)
				}
				err = s.op(st, s.name, s.text)
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				t.Fatalf("with call %d failed: %v", failAt, err)
			}
			seen, _ := os.ReadFile(st.Location(s.name))
			if durable := d.survives(st.Location(s.name)); durable != s.text || string(seen) != s.text {
				t.Fatalf("with call %d failed, %s holds %q, and %q after a power cut; want %q", failAt, s.name, seen, durable, s.text)
			}
		}
		if d.calls < failAt {
			return
		}
	}
}
