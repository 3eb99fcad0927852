//go:build linux

package process

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// timeout bounds every wait. It is far above what a quiet machine needs.
const timeout = 2 * time.Minute

// bin is the folder that the binary is installed in. Any user may read it.
var bin string

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than cores may run at once.
	_ = flag.Set("test.parallel", "12")
	bin = must(os.MkdirTemp("", "shapeloom-bin-"))
	defer os.RemoveAll(bin)
	m.Run()
}

var install = sync.OnceValue(func() error {
	cmd := exec.Command("go", "install", "./cmd/shapeloom")
	cmd.Dir, cmd.Env = testenv.Root(), append(os.Environ(), "GOBIN="+bin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go install: %w\n%s", err, out)
	}
	return os.Chmod(bin, 0o755)
})

// begin starts each test, and returns the brokers that all of them share.
func begin(t *testing.T) []string {
	t.Helper()
	if !strings.Contains(os.Getenv("SHAPELOOM_TEST_KAFKA"), ":") {
		t.Skip("needs Apache Kafka: run scripts/kafka and set SHAPELOOM_TEST_KAFKA to its address")
	}
	t.Parallel()
	check(t, install())
	return testkafka.Brokers(t)
}

func slow(t *testing.T) {
	t.Helper()
	if os.Getenv("SHAPELOOM_TEST_SLOW") == "" {
		t.Skip("takes minutes: set SHAPELOOM_TEST_SLOW=1")
	}
}

// await polls until ready returns nil, since no other process tells us of its state.
func await(t *testing.T, ready func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for err := ready(); err != nil; err = ready() {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// unless returns an error for await if ok is false.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func airports() string { return filepath.Join(testenv.Root(), "examples", "airports.csv") }

const airportCount = 3376
