// Package storetest is for tests of stores and of what is built on them: a
// conformance suite, a store that fails on cue, and a real S3 server.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"sync"
	"syscall"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// Kind is a method of store.Store, or ReadAt of store.File.
type Kind string

// The kinds of operation.
const (
	Write   Kind = "write"
	Create  Kind = "create"
	Replace Kind = "replace"
	Delete  Kind = "delete"
	Read    Kind = "read"
	Open    Kind = "open"
	ReadAt  Kind = "readat"
	List    Kind = "list"
)

// Writes reports whether k stores bytes.
func (k Kind) Writes() bool { return k == Write || k == Create || k == Replace }

// Changes reports whether k alters the store.
func (k Kind) Changes() bool { return k.Writes() || k == Delete }

// Op is an operation that is about to run.
type Op struct {
	Kind Kind
	// Name is the file, the folder listed, or the first file deleted.
	Name string
	// Ordinal counts the operations of one Faulty, from 0.
	Ordinal int
}

// Fault is what happens to an operation.
type Fault string

// The faults. Each gives an error that is ErrInjected.
const (
	// None lets the operation run.
	None Fault = ""
	// Fail refuses it before it applies.
	Fail Fault = "fail"
	// LoseReply applies it and reports an error.
	LoseReply Fault = "lose-reply"
	// DiskFull stops a write part-way with ENOSPC, and lets other operations run.
	DiskFull Fault = "disk-full"
	// Crash cuts the power part-way: a file is torn, some of the deletes that no
	// write has synced since are undone, and all later operations fail.
	Crash Fault = "crash"
	// CrashAfter cuts the power just after the operation applies.
	CrashAfter Fault = "crash-after"
)

// Faults returns every fault but None.
func Faults() []Fault { return []Fault{Fail, LoseReply, DiskFull, Crash, CrashAfter} }

// ErrInjected is the cause of every injected failure.
var ErrInjected = errors.New("injected fault")

// Hook picks an operation's fault. It may block, which pauses the caller, and is
// called from as many goroutines as use the store.
type Hook func(Op) Fault

// At returns a Hook that gives one operation a fault.
func At(ordinal int, fault Fault) Hook {
	return func(op Op) Fault {
		if op.Ordinal == ordinal {
			return fault
		}
		return None
	}
}

// Faulty is one process's view of a store, with faults.
type Faulty struct {
	inner   store.Store
	crashed chan struct{}

	mu   sync.Mutex
	hook Hook
	ops  int
	// unsynced holds, by folder, the files whose deletion a crash may undo.
	unsynced map[string][]deleted
}

type deleted struct {
	name string
	data []byte
}

// NewFaulty wraps inner. A nil hook injects nothing.
func NewFaulty(inner store.Store, hook Hook) *Faulty {
	return &Faulty{inner: inner, hook: hook, crashed: make(chan struct{}), unsynced: map[string][]deleted{}}
}

// SetHook replaces the hook for operations that are yet to start.
func (f *Faulty) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// Ops returns how many operations have started.
func (f *Faulty) Ops() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ops
}

// Crashed is closed by a crash.
func (f *Faulty) Crashed() <-chan struct{} { return f.crashed }

func (f *Faulty) dead() bool {
	select {
	case <-f.crashed:
		return true
	default:
		return false
	}
}

// do runs one operation: whole by apply, or part-way by tear, which may be nil.
func (f *Faulty) do(ctx context.Context, kind Kind, name string, apply func() error, tear func()) error {
	f.mu.Lock()
	op, hook, fault := Op{kind, name, f.ops}, f.hook, None
	f.ops++
	f.mu.Unlock()
	if hook != nil && !f.dead() {
		fault = hook(op)
	}
	cause := ErrInjected
	switch {
	case f.dead(), fault == Fail:
	case fault == None, fault == DiskFull && !kind.Writes():
		return f.apply(op, apply)
	case fault == LoseReply, fault == CrashAfter:
		_ = f.apply(op, apply)
	case tear != nil:
		tear()
	}
	switch fault {
	case DiskFull:
		cause = fmt.Errorf("%w: %w", ErrInjected, syscall.ENOSPC)
	case Crash, CrashAfter:
		f.crash(context.WithoutCancel(ctx))
	default:
	}
	return &fs.PathError{Op: string(kind), Path: f.Location(name), Err: cause}
}

func (f *Faulty) apply(op Op, apply func() error) error {
	err := apply()
	if err == nil && op.Kind.Writes() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.unsynced, path.Dir(op.Name))
	}
	return err
}

func (f *Faulty) crash(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dead() {
		return
	}
	for _, files := range f.unsynced {
		for i := 0; i < len(files); i += 2 {
			_ = f.inner.Create(ctx, files[i].name, files[i].data)
		}
	}
	close(f.crashed)
}

// tear leaves the first half of data under name.
func (f *Faulty) tear(ctx context.Context, name string, data []byte) {
	_ = f.inner.Create(ctx, name, data[:len(data)/2])
}

// Write implements store.Store.
func (f *Faulty) Write(ctx context.Context, name string, fill func(io.Writer) error) error {
	return f.do(ctx, Write, name, func() error { return f.inner.Write(ctx, name, fill) }, func() {
		var data bytes.Buffer
		_ = fill(&data)
		f.tear(ctx, name, data.Bytes())
	})
}

// Create implements store.Store.
func (f *Faulty) Create(ctx context.Context, name string, data []byte) error {
	return f.do(ctx, Create, name, func() error { return f.inner.Create(ctx, name, data) },
		func() { f.tear(ctx, store.TemporaryName(path.Dir(name)), data) })
}

// Replace implements store.Store.
func (f *Faulty) Replace(ctx context.Context, name string, data []byte) error {
	return f.do(ctx, Replace, name, func() error { return f.inner.Replace(ctx, name, data) },
		func() { f.tear(ctx, store.TemporaryName(path.Dir(name)), data) })
}

// Delete implements store.Store.
func (f *Faulty) Delete(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	return f.do(ctx, Delete, names[0], func() error { return f.remove(ctx, names) },
		func() { _ = f.remove(ctx, names[:len(names)/2]) })
}

func (f *Faulty) remove(ctx context.Context, names []string) error {
	for _, name := range names {
		if data, err := f.inner.Read(ctx, name); err == nil {
			f.mu.Lock()
			f.unsynced[path.Dir(name)] = append(f.unsynced[path.Dir(name)], deleted{name, data})
			f.mu.Unlock()
		}
	}
	return f.inner.Delete(ctx, names...)
}

// fetch runs an operation that changes nothing and returns a value.
func fetch[T any](ctx context.Context, f *Faulty, kind Kind, name string, get func() (T, error)) (T, error) {
	var value, none T
	err := f.do(ctx, kind, name, func() (err error) {
		value, err = get()
		return err
	}, nil)
	if err == nil {
		return value, nil
	}
	if file, ok := any(value).(io.Closer); ok { // opened, and then the reply was lost
		_ = file.Close()
	}
	return none, err
}

// Read implements store.Store.
func (f *Faulty) Read(ctx context.Context, name string) ([]byte, error) {
	return fetch(ctx, f, Read, name, func() ([]byte, error) { return f.inner.Read(ctx, name) })
}

// List implements store.Store.
func (f *Faulty) List(ctx context.Context, folder, after string) ([]store.Entry, error) {
	return fetch(ctx, f, List, folder, func() ([]store.Entry, error) { return f.inner.List(ctx, folder, after) })
}

// Open implements store.Store.
func (f *Faulty) Open(ctx context.Context, name string) (store.File, error) {
	file, err := fetch(ctx, f, Open, name, func() (store.File, error) { return f.inner.Open(ctx, name) })
	if err != nil {
		return nil, err
	}
	return faultyFile{file, f, name}, nil
}

// Location implements store.Store.
func (f *Faulty) Location(name string) string { return f.inner.Location(name) }

type faultyFile struct {
	store.File
	faulty *Faulty
	name   string
}

func (f faultyFile) ReadAt(ctx context.Context, p []byte, offset int64) error {
	return f.faulty.do(ctx, ReadAt, f.name, func() error { return f.File.ReadAt(ctx, p, offset) }, nil)
}
