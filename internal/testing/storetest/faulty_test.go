package storetest

import (
	"errors"
	"io"
	"syscall"
	"testing"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

func TestFaults(t *testing.T) {
	for fault, want := range map[Fault]struct {
		left  string
		alive bool
	}{
		Fail: {"", true}, LoseReply: {"whole!", true}, DiskFull: {"who", true}, Crash: {"who", false}, CrashAfter: {"whole!", false},
	} {
		inner := store.NewLocal(t.TempDir())
		st := NewFaulty(inner, At(0, fault))
		err := st.Write(t.Context(), "f", func(w io.Writer) error {
			_, err := io.WriteString(w, "whole!")
			return err
		})
		left, _ := inner.Read(t.Context(), "f")
		_, later := st.List(t.Context(), "", "")
		if !errors.Is(err, ErrInjected) || errors.Is(err, syscall.ENOSPC) != (fault == DiskFull) ||
			string(left) != want.left || (later == nil) != want.alive {
			t.Errorf("%s gave %v, left %q, and then gave %v", fault, err, left, later)
		}
	}
}

func TestCrashUndoesUnsyncedDeletes(t *testing.T) {
	inner, ctx := subject{t, store.NewLocal(t.TempDir())}, t.Context()
	st := NewFaulty(inner.st, nil)
	inner.want(errors.Join(st.Create(ctx, "a/f", nil), st.Create(ctx, "b/f", nil), st.Delete(ctx, "a/f", "b/f"), st.Create(ctx, "b/g", nil)), nil)
	st.SetHook(At(st.Ops(), Crash))
	_, err := st.Read(ctx, "b/g")
	inner.want(err, ErrInjected)
	<-st.Crashed()
	inner.lists("a", "", "a/f")
	inner.lists("b", "", "b/g")
}
