// Package testenv finds the outside data and programs that tests compare against.
// A test skips where one is absent, unless SHAPELOOM_TEST_STRICT is set.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the repository's folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Data returns the path of a file or folder of the real test data.
func Data(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "the real test data is not beside the repository: "+err.Error())
	}
	return path
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Python runs a script with the interpreter that SHAPELOOM_TEST_PYTHON names,
// which has the packages of .ci/requirements.txt, and returns what it prints.
func Python(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	python := os.Getenv("SHAPELOOM_TEST_PYTHON")
	if python == "" {
		Missing(t, "SHAPELOOM_TEST_PYTHON is not set")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python, append([]string{script}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return out
}

// Full reports whether to run the long sweeps, as .ci/run does.
func Full() bool { return os.Getenv("SHAPELOOM_TEST_STRICT") != "" }

// Long leaves a test to .ci/run.
func Long(t testing.TB) {
	t.Helper()
	if !Full() || testing.Short() {
		t.Skip("a long test: set SHAPELOOM_TEST_STRICT=1, as .ci/run does")
	}
}

// Missing ends a test that lacks something it needs.
func Missing(t testing.TB, why string) {
	t.Helper()
	if Full() {
		t.Fatal(why)
	}
	t.Skip(why)
}
