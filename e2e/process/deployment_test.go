//go:build linux

package process

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
)

var roles = []string{"committer", "partitioner", "reducer"}

// deployment is one index that follows a source.
type deployment struct {
	*source
	t     *testing.T
	index string
	// env has the settings of every process. Each role reads those it has flags for.
	env []string
}

func newDeployment(t *testing.T, s *source, env ...string) *deployment {
	return &deployment{
		source: s, t: t, index: filepath.Join(t.TempDir(), "index"),
		env: append([]string{"SHAPELOOM_BROKERS=" + strings.Join(s.brokers, ","), "SHAPELOOM_TOPIC=" + s.topic}, env...),
	}
}

func (d *deployment) command(name string, flags ...string) *exec.Cmd {
	cmd := shapeloom(append([]string{name, d.index}, flags...)...)
	cmd.Env = append(cmd.Env, d.env...)
	return cmd
}

// start returns once the process listens, and so handles signals.
func (d *deployment) start(role string, flags ...string) *process {
	p := start(d.t, d.command(role, append(flags, "--listen", "127.0.0.1:0")...))
	p.address()
	return p
}

// startAll returns once every process is in its group.
func (d *deployment) startAll(roles ...string) (processes []*process) {
	for _, role := range roles {
		processes = append(processes, d.start(role))
	}
	for _, p := range processes {
		p.awaitStatus("/readyz", http.StatusOK)
	}
	return processes
}

func (d *deployment) awaitHead(what string, ready func(*table.Snapshot) bool) (head *table.Snapshot) {
	d.t.Helper()
	st := store.NewLocal(d.index)
	await(d.t, func() (err error) {
		if head == nil {
			head, err = table.Load(d.t.Context(), st)
		} else {
			head, err = head.Refresh(d.t.Context(), st)
		}
		if err != nil {
			return err
		}
		return unless(ready(head), "version %d, with %d records, is not %s", head.Version, head.State.Records, what)
	})
	return head
}

func (d *deployment) head() *table.Snapshot {
	return d.awaitHead("there", func(*table.Snapshot) bool { return true })
}

func (d *deployment) names() protocol.Names { return protocol.NamesOf(d.head().Settings.ID) }

// awaitCommit waits for a version after the present one.
func (d *deployment) awaitCommit() *table.Snapshot {
	d.t.Helper()
	now := d.head().Version
	return d.awaitHead("new", func(head *table.Snapshot) bool { return head.Version > now })
}

// catchUp waits until the index has all that has been sent so far.
func (d *deployment) catchUp() *table.Snapshot {
	d.t.Helper()
	sent := d.sent.Load()
	return d.awaitHead("caught up", func(head *table.Snapshot) bool { return head.State.Records >= sent })
}

type feature struct {
	Geometry struct {
		Coordinates [2]float64 `json:"coordinates"`
	} `json:"geometry"`
	Properties struct {
		N         int64  `json:"n"`
		Key       string `json:"_key"`
		Partition int32  `json:"_partition"`
		Offset    int64  `json:"_offset"`
	} `json:"properties"`
}

type reject struct {
	Key       string `json:"key"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Data      string `json:"data"`
}

// compare waits for the index to catch up with a source that has stopped, and
// checks it row by row against the topic.
func (d *deployment) compare() *table.Snapshot {
	d.t.Helper()
	head := d.catchUp()
	// A verify may fall between a commit and its _master.grid. Any other fault stays.
	await(d.t, func() error {
		out, err := d.command("verify").CombinedOutput()
		return unless(err == nil, "verify: %v\n%s", err, out)
	})
	var rows []feature
	var rejects []reject
	var tombstones int64
	for _, r := range d.read() {
		switch string(r.Value) {
		case "":
			tombstones++
		case garbage:
			rejects = append(rejects, reject{string(r.Key), r.Partition, r.Offset, garbage})
		default:
			row := parse[feature](d.t, string(r.Value))
			row.Properties.Key, row.Properties.Partition, row.Properties.Offset = string(r.Key), r.Partition, r.Offset
			rows = append(rows, row)
		}
	}
	wantLines(d.t, run(d.t, 0, d.command("query", "--origin")), rows)
	wantLines(d.t, run(d.t, 0, d.command("rejects")), rejects)
	if s := head.State; s.Records != d.sent.Load() || s.Tombstones != tombstones {
		d.t.Errorf("the index counts %d records and %d tombstones, want %d and %d", s.Records, s.Tombstones, d.sent.Load(), tombstones)
	}
	return head
}

// wantLines checks that p printed each value exactly once, and no other.
func wantLines[T comparable](t *testing.T, p *process, want []T) {
	t.Helper()
	surplus := map[T]int{}
	for line := range strings.Lines(p.stdout.String()) {
		surplus[parse[T](t, line)]++
	}
	for _, value := range want {
		surplus[value]--
	}
	var wrong []string
	for value, n := range surplus {
		if n != 0 {
			wrong = append(wrong, fmt.Sprintf("%+d of %+v", n, value))
		}
	}
	slices.Sort(wrong)
	if len(wrong) > 0 {
		t.Errorf("%v differs from the topic in %d of %d lines:\n%s", p, len(wrong), len(want), strings.Join(wrong[:min(len(wrong), 10)], "\n"))
	}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}
