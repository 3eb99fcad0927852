//go:build linux

package process

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

// service is what the test needs of one in compose.yaml.
type service struct {
	Entrypoint, Command, Ports []string
	Environment                map[string]string
	Deploy                     struct{ Replicas int }
	Healthcheck                struct{ Test []string }
}

// local returns the service's command with this machine's paths and addresses.
func (s service) local(places *strings.Replacer) *exec.Cmd {
	cmd := shapeloom()
	if len(s.Entrypoint) > 0 {
		cmd = command(s.Entrypoint[0], s.Entrypoint[1:]...)
	}
	for _, arg := range s.Command {
		cmd.Args = append(cmd.Args, places.Replace(arg))
	}
	for name, value := range s.Environment {
		cmd.Env = append(cmd.Env, name+"="+places.Replace(value))
	}
	return cmd
}

func TestComposeServicesRunAsProcesses(t *testing.T) {
	brokers := begin(t)
	testenv.Program(t, "wget")
	var file struct{ Services map[string]service }
	check(t, yaml.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Root(), "compose.yaml"))), &file))
	for name, s := range file.Services {
		for _, port := range s.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
	}
	wantIn(t, file.Services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"], "://kafka:19092")
	volume := t.TempDir()
	places := strings.NewReplacer("/data", volume, "/examples", filepath.Dir(airports()), "kafka:19092", brokers[0], ":9464", "127.0.0.1:0",
		"airports.csv", "airports.csv", "/airports", "/airports", "airports", "airports-"+manifest.NewID())

	// In the order of depends_on. A second `up` runs the producer again.
	var processes []*process
	var healthchecks [][]string
	for _, name := range []string{"partitioner", "reducer", "producer", "producer", "committer"} {
		s := file.Services[name]
		if name == "producer" {
			run(t, 0, s.local(places))
			continue
		}
		for range max(s.Deploy.Replicas, 1) {
			processes, healthchecks = append(processes, start(t, s.local(places))), append(healthchecks, s.Healthcheck.Test)
		}
	}
	if len(processes) != 5 || len(file.Services) != 5 {
		t.Errorf("ran %d processes of %d services", len(processes), len(file.Services))
	}
	for i, p := range processes {
		p.awaitStatus("/readyz", http.StatusOK)
		test := strings.Fields(strings.ReplaceAll(strings.Join(healthchecks[i], " "), "127.0.0.1:9464", p.address()))
		run(t, 0, command(test[1], test[2:]...))
	}
	d := &deployment{t: t, index: filepath.Join(volume, "airports")}
	d.awaitHead("whole", func(head *table.Snapshot) bool { return head.State.Records >= airportCount })
	processes[4].awaitLog("committed")
	if count := run(t, 0, d.command("query", "--count")).stdout.String(); count != "3376\n" {
		t.Errorf("the index has %s rows", count)
	}
	wantIn(t, run(t, 0, d.command("query", "--nearest", "-122.4,37.6")).stdout.String(), `"SFO"`)
	run(t, 0, d.command("verify"))
	for _, p := range processes {
		p.terminate()
	}
}
