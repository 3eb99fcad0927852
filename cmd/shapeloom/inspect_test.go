package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// inspection runs a command, checks its exit code and that it printed each of want, and
// returns its standard output.
func inspection(t *testing.T, code int, args []string, want ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := execute(t.Context(), args, nil, &stdout, &stderr)
	printed := strings.Join(strings.Fields(stdout.String()+stderr.String()), " ")
	if got != code {
		t.Fatalf("%v exited %d, want %d: %s", args, got, code, printed)
	}
	for _, w := range want {
		if !strings.Contains(printed, w) {
			t.Errorf("%v printed no %q: %s", args, w, printed)
		}
	}
	return stdout.String()
}

func TestInspectingABuild(t *testing.T) {
	input, index := filepath.Join(t.TempDir(), "in.csv"), filepath.Join(t.TempDir(), "index")
	if err := os.WriteFile(input, []byte("wkt,n\nPOINT (1 2),1\nPOINT (oops),2\nPOINT EMPTY,3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	inspection(t, exitRejected, []string{"build", input, "-o", index})
	inspection(t, 0, []string{"status", index}, "rows 2 rejects 1", "extent 1,2,1,2", "n int")
	inspection(t, 0, []string{"status", index, "--json"}, `"rows": 2,`)
	inspection(t, 0, []string{"verify", index}, "is sound: 2 rows and 1 reject")
	inspection(t, 0, []string{"rejects", index}, `in.csv:3"`, `"data":"POINT (oops),2`)
	inspection(t, exitUsage, []string{"files", index, "--bbox", "0,3,1,2"}, "least edges come first")
	inspection(t, exitFailed, []string{"files", index, "--version", "9"}, "no such version")
	inspection(t, exitFailed, []string{"status", input + "x"}, "no index")

	file := inspection(t, 0, []string{"files", index, "--bbox", "0,0,1,2"})
	if err := os.Remove(strings.TrimSpace(file)); err != nil {
		t.Fatal(err)
	}
	inspection(t, exitFailed, []string{"verify", index}, ".parquet is missing", "has 1 fault")
}

func TestStatusMeasuresLag(t *testing.T) {
	brokers := testkafka.Brokers(t)
	topic, index := testkafka.Topic(t, brokers, 2, nil), filepath.Join(t.TempDir(), "index")
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	send := func(n int) {
		for range n {
			if err := client.ProduceSync(t.Context(), kgo.StringRecord(`{"type":"Point","coordinates":[1,2]}`)).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
	cluster := "--brokers=" + strings.Join(brokers, ",")
	send(2)
	inspection(t, 0, []string{"run", index, cluster, "--topic", topic, "--until-caught-up"})
	inspection(t, 0, []string{"status", index, cluster}, "2 records", "lag 0 offsets")
	send(3)
	inspection(t, 0, []string{"status", index, cluster}, "2 records", "lag 3 offsets")
}
