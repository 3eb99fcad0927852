//go:build linux

package process

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// A quota lets through ten seconds' worth at once. The records are several times that, and
// the deadline is shorter than the pauses that follow.
func TestCatchesUpUnderQuota(t *testing.T) {
	for quota, records := range map[string]int{"consumer_byte_rate": 25_000, "producer_byte_rate": 60_000} {
		t.Run(quota, func(t *testing.T) {
			d := newDeployment(t, newSource(t, begin(t)))
			for range records / 1000 {
				d.send(1000)
			}
			// All of the process's connections share the quota, as under a user's.
			altered, err := d.admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &d.topic}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: quota, Value: 128 << 10}},
			}})
			check(t, err)
			check(t, altered[0].Err)
			p := d.start("run", "--client-properties", writeFile(t, "client.properties", "client.id="+d.topic), "--deadline", "8s")
			d.compare()
			if throttled := p.metric("shapeloom_kafka_throttled_seconds_total"); throttled <= 0 {
				t.Errorf("throttled for %v seconds", throttled)
			}
			if failed := p.metric("shapeloom_failed_plans_total"); failed != 0 {
				t.Errorf("%v plans failed", failed)
			}
		})
	}
}

func TestMemoryStaysWithinBudget(t *testing.T) {
	const budget, records = 128 << 20, 300_000
	for name, c := range map[string]struct {
		codec      kgo.CompressionCodec
		partitions int
		cores      string
	}{
		"zstd 4": {kgo.ZstdCompression(), 4, "2"}, "zstd 200": {kgo.ZstdCompression(), 200, "2"},
		"lz4 4": {kgo.Lz4Compression(), 4, "2"}, "lz4 200": {kgo.Lz4Compression(), 200, "2"},
		"gzip 4": {kgo.GzipCompression(), 4, "2"}, "gzip 200": {kgo.GzipCompression(), 200, "2"},
		"zstd 200 on many cores": {kgo.ZstdCompression(), 200, "32"},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "zstd 4" {
				slow(t)
			}
			brokers := begin(t)
			d := newDeployment(t, &source{brokers: brokers, topic: testkafka.Topic(t, brokers, c.partitions, nil)}, "GOMAXPROCS="+c.cores)
			client := must(kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(d.topic), kgo.ProducerBatchCompression(c.codec)))
			defer client.Close()
			note := bytes.Repeat([]byte("all is well "), 170)
			for n := 0; n < records; {
				batch := make([]*kgo.Record, 2000)
				for i := range batch {
					n++
					batch[i] = &kgo.Record{Key: fmt.Append(nil, n%1009), Value: fmt.Appendf(nil,
						`{"type":"Feature","geometry":{"type":"Point","coordinates":[%d,%d]},"properties":{"note":"%s"}}`, n%179, n%89, note)}
				}
				check(t, client.ProduceSync(t.Context(), batch...).FirstErr())
			}
			p := d.start("run", "--memory", fmt.Sprint(budget))
			d.sent.Store(records)
			d.catchUp()
			peak := p.peakMemory()
			t.Logf("peak %d MiB", peak>>20)
			if peak > budget*3/2 {
				t.Errorf("want at most %d MiB", budget*3/2>>20)
			}
		})
	}
}

// peakMemory does not ask rusage, which counts the memory of the test that forked the process.
func (p *process) peakMemory() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)))
	return must(strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(string(status))[1])) << 10
}

func TestRemove(t *testing.T) {
	d := newDeployment(t, newSource(t, begin(t)))
	d.send(300)
	processes := d.startAll(roles...)
	d.catchUp()
	d.awaitNoGroupLag()
	for _, p := range processes {
		wantIn(t, run(t, 1, d.command("remove")).stderr.String(), "is still running", "127.0.0.1")
		p.terminate()
	}
	files, names := contents(t, d.index), d.names()
	wantIn(t, run(t, 0, d.command("remove")).stdout.String(),
		"removed topic "+names.Control, "removed topic "+names.Shuffle, "removed group "+names.Lag)
	d.awaitRemoved()
	wantIn(t, run(t, 0, d.command("remove")).stdout.String(), "nothing to remove")
	if contents(t, d.index) != files {
		t.Error("the index's files changed")
	}
	d.send(300)
	d.start("run")
	d.compare()
}

func (d *deployment) awaitRemoved() {
	prefix := d.names().Prefix
	await(d.t, func() error {
		topics, groups := must(d.admin.ListTopics(d.t.Context())), must(d.admin.ListGroups(d.t.Context()))
		left := slices.DeleteFunc(append(topics.Names(), groups.Groups()...), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		return unless(len(left) == 0, "%v remain", left)
	})
}

// SHAPELOOM_TEST_PREVIOUS is the binary of a release with another protocol.Version.
func TestRollingUpgrade(t *testing.T) {
	previous := os.Getenv("SHAPELOOM_TEST_PREVIOUS")
	if previous == "" {
		t.Skip("set SHAPELOOM_TEST_PREVIOUS to the binary of the last release")
	}
	d := newDeployment(t, newSource(t, begin(t)), "SHAPELOOM_INTERVAL=200ms", "SHAPELOOM_DEADLINE=5s")
	old := map[string]*process{}
	for _, role := range roles {
		cmd := d.command(role)
		cmd.Path = previous
		old[role] = start(t, cmd)
	}
	stop := d.flow(200)
	d.awaitCommit()
	// Each release goes on with all partitions while the other's workers are there too.
	for _, role := range roles {
		d.startAll(role)[0].awaitLog("standing aside from the plans of another release")
		d.awaitCommit()
	}
	old["committer"].terminate()
	d.awaitHead("made by this release", func(head *table.Snapshot) bool { return head.State.Sources[0].Last.End > 0 })
	for _, role := range roles[1:] {
		old[role].terminate()
		d.awaitCommit()
	}
	stop()
	d.compare()
}

func TestBuildNamesTheLimitThatItHits(t *testing.T) {
	t.Parallel()
	check(t, install())
	limited := func(limit string, flags ...string) *exec.Cmd {
		build := []string{"-c", "ulimit " + limit + ` && exec shapeloom "$@"`, "sh", "build", airports(), "-o", filepath.Join(t.TempDir(), "index")}
		return command("sh", append(build, flags...)...)
	}
	// With a file for each cell this would pass the limit.
	run(t, 0, limited("-n 80", "--cell-size", "16KiB"))
	wantIn(t, run(t, 1, limited("-f 16")).stderr.String(), syscall.EFBIG.Error())
}
