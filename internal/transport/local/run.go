package local

import (
	"context"
	"encoding/binary"

	"github.com/shapeloom/shapeloom/schemas"
)

// addToRun keeps a program's small records together, as their keys and values in turn. Alone,
// each would take more memory than its bytes do, and past the budget a write and a read.
func (s *Source) addToRun(ctx context.Context, r *schemas.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.run) >= RecordBytes {
		if err := s.endRun(); err != nil {
			return err
		}
	}
	if len(s.run) == 0 {
		s.records = append(s.records, stored{offset: s.end, isRun: true})
	}
	s.run = appendNullable(appendNullable(s.run, r.Key), r.Value)
	s.records[len(s.records)-1].value = inMemory(s.run)
	s.end, s.bytes = s.end+1, s.bytes+int64(len(r.Value))
	return ctx.Err()
}

// endRun moves the last run out of s.run, if it is still there.
func (s *Source) endRun() error {
	if len(s.run) == 0 {
		return nil
	}
	kept, err := s.scratch.keep(s.run)
	if err == nil {
		s.records[len(s.records)-1].value, s.run = kept, s.run[:0]
	}
	return err
}

// appendNullable appends b behind its length, which is negative for nil.
func appendNullable(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

func cutNullable(run []byte) (b, rest []byte) {
	n, width := binary.Varint(run)
	if n < 0 {
		return nil, run[width:]
	}
	return run[width:][:n:n], run[width:][n:]
}
