// Package local is the transport of a build that needs no broker. The source is ranges
// of files, and the shuffle is memory; what fits in neither goes to scratch files.
// Nothing in it outlives the process.
package local

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/input"
)

// extent is some bytes, in memory or else in a file.
type extent struct {
	data []byte
	input.Extent
}

func inMemory(data []byte) extent { return extent{data: data, Size: len(data)} }

// Scratch is the memory and the folder that a Source and a Shuffle share.
type Scratch struct {
	folder       string
	budget, held atomic.Int64
	// idle has the files that nobody is appending to. Writers of one file would wait for each other.
	idle chan *scratchFile
	// failure is kept, so that a plan is not mapped again only to meet the same full disk.
	failure atomic.Pointer[error]
}

// scratchFile is made when it is first written.
type scratchFile struct {
	file *os.File
	size int64
}

// NewScratch returns a Scratch that holds up to budget bytes in memory.
func NewScratch(folder string, budget int64) *Scratch {
	s := &Scratch{folder: folder, idle: make(chan *scratchFile, min(runtime.GOMAXPROCS(0), 16))}
	s.budget.Store(budget)
	for range cap(s.idle) {
		s.idle <- new(scratchFile)
	}
	return s
}

// SetBudget changes the budget for what is yet to come.
func (s *Scratch) SetBudget(budget int64) { s.budget.Store(budget) }

// reserve takes n bytes of the budget, if it has them.
func (s *Scratch) reserve(n int) bool {
	if s.held.Add(int64(n)) <= s.budget.Load() {
		return true
	}
	s.held.Add(-int64(n))
	return false
}

// keep copies data to memory, or past the budget to a scratch file.
func (s *Scratch) keep(data []byte) (extent, error) {
	if len(data) == 0 || s.reserve(len(data)+recordOverhead) {
		return inMemory(bytes.Clone(data)), nil
	}
	return s.spill(data)
}

// spill appends data to a scratch file.
func (s *Scratch) spill(data []byte) (extent, error) {
	if err := s.failure.Load(); err != nil {
		return extent{}, *err
	}
	to := <-s.idle
	defer func() { s.idle <- to }()
	err := to.append(s.folder, data)
	if err != nil {
		err = fault.Permanentf("writing the build's scratch files: %w", err)
		s.failure.Store(&err)
		return extent{}, err
	}
	at := input.Place{Path: to.file.Name(), Offset: to.size - int64(len(data))}
	return extent{Extent: at.Holding(data)}, nil
}

func (f *scratchFile) append(folder string, data []byte) (err error) {
	if f.file == nil {
		err = os.MkdirAll(folder, 0o700)
		if err == nil {
			f.file, err = os.CreateTemp(folder, "")
		}
		if err != nil {
			return err
		}
	}
	_, err = f.file.Write(data)
	f.size += int64(len(data))
	return err
}

// Close closes the scratch files. Whoever owns the folder deletes them.
func (s *Scratch) Close() (err error) {
	for range cap(s.idle) {
		if f := <-s.idle; f.file != nil {
			err = errors.Join(err, f.file.Close())
		}
	}
	return err
}

// files reads extents, and keeps the files of the last few open. It serves one goroutine.
type files map[string]*os.File

const maxOpenFiles = 16

// read fills dst, which has e's size.
func (open files) read(dst []byte, e extent) error {
	file := open[e.Path]
	if file == nil {
		if len(open) == maxOpenFiles {
			open.close()
		}
		var err error
		file, err = os.Open(e.Path)
		if err != nil {
			return fault.Permanent(err)
		}
		open[e.Path] = file
	}
	_, err := file.ReadAt(dst, e.Offset)
	if errors.Is(err, io.EOF) || err == nil && e.Holding(dst) != e.Extent {
		return fault.Permanentf("%s changed while it was being indexed", e.Path)
	}
	return err
}

func (open files) close() {
	for _, file := range open {
		_ = file.Close() // it was only read
	}
	clear(open)
}
