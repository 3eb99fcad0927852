package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestExamples(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "shops.txt")
	if err := os.WriteFile(file, []byte("\ufeffcorner\ttea\r\nmarket\ttea\n\nmarket\tgreen tea\nkiosk"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"corner\t1\ngreen\t1\nkiosk\t1\nmarket\t2\ntea\t3\n": {"./tokencount", file},
		"\tkiosk\ngreen tea\tmarket\ntea\tcorner\tmarket\n":  {"./inverse", file},
		"209 airports indexed, 3167 elsewhere\n":             {"./mapper", "airports.csv", filepath.Join(dir, "texas"), "TX"},
	} {
		got, err := exec.CommandContext(t.Context(), "go", append([]string{"run"}, args...)...).CombinedOutput()
		if err != nil || string(got) != want {
			t.Errorf("%v: %v\n got %q\nwant %q", args, err, got, want)
		}
	}
}
