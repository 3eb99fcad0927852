//go:build linux

package process

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

func TestMetricsLogsAndGroupLag(t *testing.T) {
	// Every client of a process then has the same id.
	properties := writeFile(t, "client.properties", "client.id=maps")
	d := newDeployment(t, newSource(t, begin(t)), "SHAPELOOM_LOG_FORMAT=json", "SHAPELOOM_CLIENT_PROPERTIES="+properties)
	partitioner := d.start("partitioner")
	partitioner.awaitStatus("/healthz", http.StatusOK)
	partitioner.awaitStatus("/readyz", http.StatusServiceUnavailable)
	committer, reducer := d.start("committer", "--interval", "200ms", "--deadline", "2s"), d.start("reducer")
	for range 3 {
		d.send(200)
		d.catchUp()
	}
	partitioner.awaitStatus("/readyz", http.StatusOK)
	head := d.head()
	for name, want := range map[string]int{
		"leader": 1, "version": int(head.Version), "rows": 594, "rejects": 3, "segments": len(head.Segments),
		"cells": len(head.Layout.Cells), "lag_records": 0, "lag_seconds": 0,
	} {
		committer.awaitMetric("shapeloom_"+name, float64(want))
	}
	d.awaitNoGroupLag()

	// With no reducer, records are mapped but never indexed.
	reducer.terminate()
	failed := committer.metric("shapeloom_failed_plans_total")
	d.send(120)
	committer.awaitMetric("shapeloom_lag_records", 120)
	committer.awaitLog(`"level":"WARN".*is a reducer running`)
	await(t, func() error {
		return unless(committer.metric("shapeloom_failed_plans_total") > failed, "no plan has failed")
	})
	for _, name := range []string{"lag_seconds", "last_commit_age_seconds", "phase_seconds_count", "bytes", "kafka_read_bytes_total"} {
		if got := committer.metric("shapeloom_" + name); got <= 0 {
			t.Errorf("shapeloom_%s is %v", name, got)
		}
	}
	d.wantGroupLag(120)

	d.start("reducer")
	committer.awaitMetric("shapeloom_lag_records", 0)
	d.awaitNoGroupLag()
	last := int64(d.compare().Version)
	committer.terminate()
	wantOneLineACommit(t, committer, last)
}

func wantOneLineACommit(t *testing.T, committer *process, last int64) {
	type line struct {
		Level   string `json:"level"`
		Msg     string `json:"msg"`
		Version int64  `json:"version"`
	}
	want := []line{{"INFO", "listening", 0}, {"INFO", "following", 0}}
	for version := range last {
		want = append(want, line{"INFO", "committed", version + 1})
	}
	var got []line
	for text := range strings.Lines(committer.stderr.String()) {
		if l := parse[line](t, text); l.Level != "WARN" {
			got = append(got, l)
		}
	}
	if !slices.Equal(got, want) || committer.stdout.String() != "" {
		t.Errorf("logged %v, want %v; printed %q", got, want, &committer.stdout)
	}
}

func (d *deployment) awaitNoGroupLag() {
	group := d.names().Lag
	await(d.t, func() error {
		lags, err := d.admin.Lag(d.t.Context(), group)
		lag := lags[group].Lag
		return unless(len(lag[d.topic]) == sourcePartitions && lag.Total() == 0, "the group lags by %d: %v", lag.Total(), err)
	})
}

// wantGroupLag asks Kafka's own tool about all of the index's groups.
func (d *deployment) wantGroupLag(want int) {
	names := d.names()
	out := testkafka.Tool(d.t, "consumer-groups", "--bootstrap-server", d.brokers[0], "--describe",
		"--group", names.Lag, "--group", names.Partitioners, "--group", names.Reducers, "--group", names.Committers)
	var lag, partitions int
	for line := range strings.Lines(out) {
		// GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG
		if f := strings.Fields(line); len(f) > 5 && strings.HasPrefix(f[0], "shapeloom-") && f[5] != "-" {
			lag, partitions = lag+must(strconv.Atoi(f[5])), partitions+1
		}
	}
	if lag != want || partitions != sourcePartitions {
		d.t.Errorf("want a lag of %d over %d partitions:\n%s", want, sourcePartitions, out)
	}
}

func TestNothingListensUnlessAsked(t *testing.T) {
	d := newDeployment(t, newSource(t, begin(t)))
	d.send(10)
	silent := start(t, d.command("run"))
	silent.awaitLog("committed")
	if got := listeners(silent); got != 0 {
		t.Errorf("it listens on %d sockets", got)
	}
	if got := listeners(d.start("run")); got != 1 {
		t.Errorf("with --listen it listens on %d sockets", got)
	}
}

// listeners counts a process's listening TCP sockets.
func listeners(p *process) (count int) {
	folder, own := fmt.Sprint("/proc/", p.cmd.Process.Pid), map[string]bool{}
	for _, descriptor := range must(filepath.Glob(folder + "/fd/*")) {
		target, _ := os.Readlink(descriptor) // it may have been closed since
		own[target] = true
	}
	const state, inode, listening = 3, 9, "0A"
	for _, sockets := range must(filepath.Glob(folder + "/net/tcp*")) {
		for line := range strings.Lines(string(must(os.ReadFile(sockets)))) {
			if f := strings.Fields(line); f[state] == listening && own["socket:["+f[inode]+"]"] {
				count++
			}
		}
	}
	return count
}
