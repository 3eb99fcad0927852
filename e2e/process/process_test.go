//go:build linux

package process

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// process is a running program. It fails its test if it ends unasked.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr buffer
	mayEnd         atomic.Bool
	exited         chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// command prepares a program to run outside the checkout, with none of the user's settings.
func command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = bin
	cmd.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func shapeloom(args ...string) *exec.Cmd { return command(filepath.Join(bin, "shapeloom"), args...) }

// start runs a service.
func start(t *testing.T, cmd *exec.Cmd) *process { return spawn(t, cmd, false) }

// run runs a command to its end, and wants that exit code.
func run(t *testing.T, code int, cmd *exec.Cmd) *process {
	t.Helper()
	p := spawn(t, cmd, true)
	p.wantExit(code)
	return p
}

func spawn(t *testing.T, cmd *exec.Cmd, mayEnd bool) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	p.mayEnd.Store(mayEnd)
	check(t, cmd.Start())
	go func() {
		defer close(p.exited)
		if err := cmd.Wait(); !p.mayEnd.Load() {
			t.Errorf("%v ended unasked: %v", p, err)
		}
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() && !mayEnd {
			log := p.stderr.String()
			t.Logf("%v:\n%s", p, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (p *process) String() string { return p.cmd.Args[1] + " " + strconv.Itoa(p.cmd.Process.Pid) }

// signal ignores a process that has ended, which has been reported if it matters.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) kill() {
	p.mayEnd.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// terminate sends SIGTERM, and wants exit code 0.
func (p *process) terminate() {
	p.t.Helper()
	p.mayEnd.Store(true)
	p.signal(syscall.SIGTERM)
	p.wantExit(0)
}

func (p *process) wantExit(code int) {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(timeout):
		p.signal(syscall.SIGQUIT) // for its goroutines' stacks
		<-p.exited
	}
	if p.cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v: %v, want %d\n%.8000s%.2000s", p.cmd.Args, p.cmd.ProcessState, code, &p.stderr, &p.stdout)
	}
}

// awaitLog returns the submatches of the log's first match.
func (p *process) awaitLog(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	await(p.t, func() error {
		match = re.FindStringSubmatch(p.stderr.String())
		return unless(match != nil, "%v has not logged %q", p, pattern)
	})
	return match
}

// address returns where --listen serves.
func (p *process) address() string { return p.awaitLog(`listening\W+address\W+([\d.:]+)`)[1] }

func (p *process) get(path string) (status int, body string) {
	p.t.Helper()
	response, err := (&http.Client{Timeout: timeout}).Get("http://" + p.address() + path)
	check(p.t, err)
	text, err := io.ReadAll(response.Body)
	check(p.t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(text)
}

func (p *process) awaitStatus(path string, want int) {
	p.t.Helper()
	await(p.t, func() error {
		status, _ := p.get(path)
		return unless(status == want, "%v answers %s with %d, want %d", p, path, status, want)
	})
}

// metric sums the series of one name, and is -1 if there are none.
func (p *process) metric(name string) float64 {
	_, text := p.get("/metrics")
	sum, found := 0.0, false
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); fields[0] == name || strings.HasPrefix(line, name+"{") {
			sum, found = sum+must(strconv.ParseFloat(fields[len(fields)-1], 64)), true
		}
	}
	if !found {
		return -1
	}
	return sum
}

func (p *process) awaitMetric(name string, want float64) {
	p.t.Helper()
	await(p.t, func() error {
		got := p.metric(name)
		return unless(got == want, "%v has %s %v, want %v", p, name, got, want)
	})
}
