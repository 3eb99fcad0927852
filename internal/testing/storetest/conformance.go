package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// Conform checks what store.Store promises, on stores that it opens under location.
func Conform(t *testing.T, location string) {
	for name, test := range map[string]func(subject){
		"missing": missing, "write": write, "create": create, "replace": replace,
		"ranges": ranges, "list": list, "cancel": cancel, "probe": probe,
	} {
		t.Run(name, func(t *testing.T) {
			st, err := store.Open(t.Context(), location+"/"+name)
			if err != nil {
				t.Fatal(err)
			}
			test(subject{t, st})
		})
	}
}

type subject struct {
	*testing.T
	st store.Store
}

func (s subject) want(err, class error) {
	s.Helper()
	if !errors.Is(err, class) {
		s.Fatalf("got error %v, want %v", err, class)
	}
}

func (s subject) holds(name string, want []byte) {
	s.Helper()
	got, err := s.st.Read(s.Context(), name)
	s.want(err, nil)
	if !bytes.Equal(got, want) {
		s.Fatalf("%s holds %d bytes, %.20q; want %d, %.20q", name, len(got), got, len(want), want)
	}
}

func (s subject) lists(folder, after string, want ...string) []store.Entry {
	s.Helper()
	entries, err := s.st.List(s.Context(), folder, after)
	s.want(err, nil)
	if !slices.EqualFunc(entries, want, func(e store.Entry, name string) bool { return e.Name == name }) {
		s.Fatalf("%q after %q lists %v, want %v", folder, after, entries, want)
	}
	return entries
}

func (s subject) readAt(name string, offset int64, n int) ([]byte, error) {
	f, err := s.st.Open(s.Context(), name)
	if err != nil {
		return nil, err
	}
	p := make([]byte, n)
	return p, errors.Join(f.ReadAt(s.Context(), p, offset), f.Close())
}

func missing(s subject) {
	_, err := s.st.Read(s.Context(), "a/b")
	s.want(err, fs.ErrNotExist)
	_, err = s.readAt("b", 0, 1)
	s.want(err, fs.ErrNotExist)
	s.want(s.st.Delete(s.Context(), "b", "a/b"), nil)
	s.lists("", "")
	s.lists("a", "")
}

func write(s subject) {
	data := make([]byte, 16<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 1, 8 << 20, len(data)} { // round the edges of S3's parts
		name := fmt.Sprintf("a folder/é+%%20 %d", size)
		s.want(s.st.Write(s.Context(), name, func(w io.Writer) error {
			_, err := io.CopyBuffer(struct{ io.Writer }{w}, io.LimitReader(bytes.NewReader(data), int64(size)), make([]byte, 3<<20))
			return err
		}), nil)
		s.holds(name, data[:size])
	}
	s.want(s.st.Write(s.Context(), "failed", func(w io.Writer) error {
		_, err := w.Write(data)
		return errors.Join(err, ErrInjected)
	}), ErrInjected)
	s.lists("", "")
}

func create(s subject) {
	for round := range 20 {
		name := fmt.Sprint("log/", round)
		var racers errgroup.Group
		var winners, winner atomic.Int32
		for racer := range int32(4) {
			racers.Go(func() error {
				err := s.st.Create(s.Context(), name, fmt.Append(nil, racer))
				if err == nil {
					winners.Add(1)
					winner.Store(racer)
				} else if !errors.Is(err, fs.ErrExist) {
					return err
				}
				return nil
			})
		}
		s.want(racers.Wait(), nil)
		if winners.Load() != 1 {
			s.Fatalf("%d racers created %s", winners.Load(), name)
		}
		s.holds(name, fmt.Append(nil, winner.Load()))
		s.want(s.st.Delete(s.Context(), name), nil)
	}
	s.lists("log", "")
}

func replace(s subject) {
	content := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1000*(i+1)) }
	s.want(s.st.Replace(s.Context(), "f", content(0)), nil)
	const last = 30
	writer, ctx := errgroup.WithContext(s.Context())
	writer.Go(func() (err error) {
		for i := 1; i <= last && err == nil; i++ {
			err = s.st.Replace(ctx, "f", content(i))
		}
		return err
	})
	for seen := 0; seen < last && ctx.Err() == nil; {
		got, err := s.st.Read(s.Context(), "f")
		s.want(err, nil)
		if len(got) == 0 || int(got[0]) < seen || !bytes.Equal(got, content(int(got[0]))) {
			s.Fatalf("read a torn or older file of %d bytes after content %d", len(got), seen)
		}
		seen = int(got[0])
	}
	s.want(writer.Wait(), nil)
	s.lists("", "", "f")
}

func ranges(s subject) {
	const text = "0123"
	s.want(s.st.Create(s.Context(), "f", []byte(text)), nil)
	for start := range len(text) + 2 {
		for end := start + 1; end <= len(text)+2; end++ {
			got, err := s.readAt("f", int64(start), end-start)
			if end > len(text) {
				s.want(err, io.ErrUnexpectedEOF)
				continue
			}
			s.want(err, nil)
			if string(got) != text[start:end] {
				s.Fatalf("[%d, %d) is %q", start, end, got)
			}
		}
	}
}

func list(s subject) {
	var many []string
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := range 1005 { // more than a page of S3's
		many = append(many, fmt.Sprintf("log/%04d", i))
	}
	for _, name := range append([]string{"b", "_a", "log.txt", "log/deep/c"}, many...) {
		writers.Go(func() error { return s.st.Create(s.Context(), name, []byte(name)) })
	}
	s.want(writers.Wait(), nil)
	s.lists("log", "", many...)
	s.lists("log", "log/1000", many[1001:]...)
	s.lists("log", "log/100", many[1000:]...)
	s.lists("log", "m")
	s.lists("", "b", "log.txt")
	for _, e := range s.lists("", "", "_a", "b", "log.txt") {
		if e.Size != int64(len(e.Name)) || time.Since(e.Modified).Abs() > time.Hour {
			s.Errorf("listed %+v", e)
		}
	}
	s.want(s.st.Delete(s.Context(), many[:100]...), nil)
	s.lists("log", "", many[100:]...)
	if at := s.st.Location("b"); !strings.HasPrefix(at, s.st.Location("")) || !strings.HasSuffix(at, "b") {
		s.Errorf("b is at %s", at)
	}
}

func cancel(s subject) {
	ctx, stop := context.WithCancel(s.Context())
	stop()
	s.want(s.st.Create(ctx, "f", nil), context.Canceled)
	s.lists("", "")
}

func probe(s subject) {
	s.want(store.Probe(s.Context(), s.st), nil)
	s.lists("", "")
}
