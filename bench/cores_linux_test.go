package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDiskUseCountsEachFileOnce(t *testing.T) {
	root := t.TempDir()
	for name, size := range map[string]int{"counted-closed": 1, "counted-open": 20, "counted-unlinked": 300, "segment": 4000} {
		path := filepath.Join(root, name)
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		if name == "counted-closed" {
			continue
		}
		f, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
	}
	if err := os.Remove(filepath.Join(root, "counted-unlinked")); err != nil {
		t.Fatal(err)
	}
	got := diskUse(os.Getpid(), root, func(path string, _ fs.FileInfo) bool { return strings.Contains(path, "counted-") })
	if got != 321 {
		t.Errorf("got %d bytes, want 321", got)
	}
}
