package segment

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// memory is a store of one file, which counts its reads.
type memory struct {
	store.Store
	data             bytes.Buffer
	gap              int64
	reads, bytesRead atomic.Int64
}

func (m *memory) Write(_ context.Context, _ string, fill func(io.Writer) error) error {
	m.data.Reset()
	return fill(&m.data)
}

func (m *memory) Open(context.Context, string) (store.File, error) { return m, nil }

func (m *memory) ReadAt(_ context.Context, p []byte, offset int64) error {
	m.reads.Add(1)
	m.bytesRead.Add(int64(len(p)))
	if offset+int64(len(p)) > int64(m.data.Len()) {
		return io.ErrUnexpectedEOF
	}
	copy(p, m.data.Bytes()[offset:])
	return nil
}

func (m *memory) Gap() int64   { return m.gap }
func (m *memory) Close() error { return nil }
