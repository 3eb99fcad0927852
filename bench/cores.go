package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shapeloom/shapeloom/bench/dataset"
)

// cores times a build on all cores and on one, and measures its scratch disk.
func (b *bench) cores(ctx context.Context, set dataset.Set) error {
	input, err := b.input(set, "csv")
	if err != nil {
		return err
	}
	want, err := b.expected(ctx, set)
	if err != nil || b.prepare {
		return err
	}
	size, err := readAll(input)
	if err != nil {
		return err
	}
	core, err := firstCore()
	if err != nil {
		return err
	}
	all := b.writer(ctx, set, ours, func(out string) (result, error) { return b.runOurs(ctx, "build", input, "-o", out) })
	one := b.writer(ctx, set, ours, func(out string) (result, error) {
		l, err := measure(ctx, []string{"GOMAXPROCS=1"}, "taskset", "--cpu-list", core, b.shapeloom, "build", input, "-o", out)
		return result{Seconds: l.Seconds, Peak: l.Peak}, err
	})
	all.name, one.name = fmt.Sprintf("%d cores", runtime.NumCPU()), "1 core"
	b.contest(ctx, "shapeloom's build by cores, "+set.ID+", csv", want, []*contender{all, one})

	scratch, err := b.peakScratch(ctx, input)
	if err != nil {
		return err
	}
	fmt.Printf("\nThe build uses at most %.1f MiB of scratch disk, %.2f times its input of %s.\n",
		float64(scratch)/(1<<20), float64(scratch)/float64(size), mebibytes(size))
	return nil
}

// firstCore returns a core that this process may use, which in a container need not be 0.
func firstCore() (string, error) {
	status, err := os.ReadFile("/proc/self/status")
	match := regexp.MustCompile(`Cpus_allowed_list:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return "", errors.Join(errors.New("/proc/self/status names no cores"), err)
	}
	return string(match[1]), nil
}

// peakScratch returns the most scratch bytes seen during a build. The build is
// not one of those timed, since watching it takes time from it.
func (b *bench) peakScratch(ctx context.Context, input string) (peak int64, err error) {
	// /proc gives paths with their links resolved.
	root, err := filepath.EvalSymlinks(b.scratch)
	if err != nil {
		return 0, err
	}
	root = filepath.Join(root, "watched")
	temporary, out := filepath.Join(root, "tmp"), filepath.Join(root, "output")
	if err := os.MkdirAll(temporary, 0o755); err != nil {
		return 0, err
	}
	defer os.RemoveAll(root)
	source, err := os.Stat(input)
	if err != nil {
		return 0, err
	}
	// A build writes its index in its work folder, and then moves it up.
	work := filepath.Join(out, ".shapeloom-build")
	isScratch := func(path string, file fs.FileInfo) bool {
		in := func(folder string) bool { return strings.HasPrefix(path, folder+"/") }
		ofIndex := in(filepath.Join(work, "index")) || in(out) && !in(work)
		return !ofIndex && !os.SameFile(file, source)
	}

	var said strings.Builder
	build := command(ctx, b.shapeloom, "build", input, "-o", out)
	build.Env, build.Stderr = append(os.Environ(), "TMPDIR="+temporary), &said
	if err := build.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error)
	go func() { exited <- build.Wait() }()
	for {
		select {
		case err := <-exited:
			if err != nil {
				return 0, fmt.Errorf("shapeloom: %w\n%s", err, &said)
			}
			return peak, nil
		case <-time.After(5 * time.Millisecond):
			peak = max(peak, diskUse(build.Process.Pid, root, isScratch))
		}
	}
}

// diskUse sums the chosen files, once each, of those that lie under root or that
// a process has open, unlinked or not. Files that vanish meanwhile are passed over.
func diskUse(pid int, root string, chosen func(path string, file fs.FileInfo) bool) (bytes int64) {
	var seen []fs.FileInfo
	add := func(handle, path string) {
		file, err := os.Stat(handle)
		if err != nil || !file.Mode().IsRegular() || !chosen(path, file) {
			return
		}
		if !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(file, other) }) {
			seen, bytes = append(seen, file), bytes+file.Size()
		}
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if path, err := os.Readlink(descriptor); err == nil {
			add(descriptor, path)
		}
	}
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		add(path, path)
		return nil
	})
	return bytes
}
