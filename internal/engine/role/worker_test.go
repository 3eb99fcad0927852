package role_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport/control"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

var names = protocol.NamesOf("id")

// fixture plays the committer to workers whose tasks end when the test says so.
type fixture struct {
	*testkafka.Virtual
	t      *testing.T
	client *kafka.Client

	mu      sync.Mutex
	log     bytes.Buffer
	running map[string]runningTask
}

type runningTask struct {
	*role.Task
	end chan error
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := testkafka.StartVirtual(t, kfake.SeedTopics(2, "ships", names.Shuffle), kfake.SeedTopics(1, names.Control))
		b := &fixture{Virtual: cluster, t: t, client: cluster.Connect(), running: map[string]runningTask{}}
		test(b)
	})
}

func (b *fixture) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *fixture) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(line)
}

func (b *fixture) logged(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.log.String(), text)
}

// start runs a partitioner until the test ends.
func (b *fixture) start(name string, prepare func(context.Context, *kafka.Client) error) {
	env := &role.Env{
		Kafka: b.Config, Settings: manifest.Settings{ID: "id", Topic: "ships"}, Log: slog.New(slog.NewTextHandler(b, nil)),
		Memory: 64 << 20, SessionTimeout: 10 * time.Second, Ready: func(string, bool) {},
	}
	worker := role.Worker{
		Role: "partitioner", Group: names.Partitioners, Topic: "ships", Prepare: prepare, Concurrency: 2,
		Handles: func(phase protocol.Phase) bool { return phase == protocol.Mapping },
		Do: func(ctx context.Context, task *role.Task) (protocol.Report, error) {
			key, end := fmt.Sprint(name, " ", task.Plan.ID, task.Index), make(chan error)
			b.mu.Lock()
			b.running[key] = runningTask{task, end}
			b.mu.Unlock()
			defer func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				delete(b.running, key)
			}()
			select {
			case err := <-end:
				return protocol.Report{Mapped: &protocol.Mapped{}}, err
			case <-ctx.Done():
				return protocol.Report{}, ctx.Err()
			}
		},
	}
	go func() {
		if err := worker.Run(b.t.Context(), env); b.t.Context().Err() == nil {
			b.t.Errorf("worker %s ended: %v", name, err)
		}
	}()
}

func (b *fixture) order(plan string, phase protocol.Phase, partitions ...int32) {
	order := &protocol.Order{Phase: phase, Plan: protocol.Plan{ID: plan}}
	for _, p := range partitions {
		order.Splits = append(order.Splits, schemas.Split{Partition: p})
	}
	_, err := control.Send(b.t.Context(), b.client, names.Control, control.Message{Order: order})
	b.must(err)
}

// settled returns the tasks that run once all has come to rest, each as "worker planindex".
func (b *fixture) settled() (tasks []string) {
	time.Sleep(5 * time.Second)
	b.mu.Lock()
	defer b.mu.Unlock()
	for key := range b.running {
		tasks = append(tasks, key)
	}
	slices.Sort(tasks)
	return tasks
}

func (b *fixture) wantRunning(want ...string) {
	b.t.Helper()
	if got := b.settled(); !slices.Equal(got, want) {
		b.t.Fatalf("running %q, want %q", got, want)
	}
}

func (b *fixture) task(key string) runningTask {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running[key]
}

// reported returns all the reports on the control topic.
func (b *fixture) reported() (reports []protocol.Report) {
	topic, err := b.client.Topic(b.t.Context(), names.Control)
	b.must(err)
	ctx, cancel := context.WithCancel(b.t.Context())
	defer cancel()
	messages := make(chan []control.Message)
	go func() { _ = control.Follow(ctx, b.client, topic, messages, func(int) {}) }()
	for _, m := range <-messages {
		if m.Report != nil {
			reports = append(reports, *m.Report)
		}
	}
	return reports
}

func TestTasksRunWithinConcurrencyAndAreReported(t *testing.T) {
	withFixture(t, func(b *fixture) {
		b.start("a", nil)
		b.order("p", protocol.Reducing, 0, 1)
		b.wantRunning()
		b.order("p", protocol.Mapping, 0, 1, 1)
		first := b.settled()
		if len(first) != 2 {
			b.t.Fatalf("running %q, want two", first)
		}
		b.task(first[0]).Progress()
		b.settled()
		b.task(first[0]).end <- nil
		b.settled()
		b.task(first[1]).end <- fault.Permanent(errors.New("bad mapper"))
		if third := b.settled(); len(third) != 1 || slices.Contains(first, third[0]) {
			b.t.Errorf("running %q after %q", third, first)
		}
		r := b.reported()
		if len(r) != 3 || r[0].Done() || r[1].Mapped == nil || r[1].Task != r[0].Task || r[1].Plan != "p" ||
			*r[2].Failed != (protocol.Failed{Error: "bad mapper", Permanent: true}) {
			b.t.Errorf("want progress, an outcome and a failure, got %+v", r)
		}
	})
}

func TestOnlyTheLastOrderIsWorkedOn(t *testing.T) {
	withFixture(t, func(b *fixture) {
		b.order("old", protocol.Mapping, 0, 1)
		b.order("p", protocol.Mapping, 0)
		b.start("a", nil)
		b.wantRunning("a p0")
		before := b.task("a p0")
		b.order("p", protocol.Mapping, 0)
		b.wantRunning("a p0")
		if b.task("a p0") != before {
			b.t.Error("a repeated order restarted its task")
		}
		b.order("q", protocol.Mapping, 0, 1)
		b.wantRunning("a q0", "a q1")
		b.order("", protocol.Idle)
		b.wantRunning()
		if r := b.reported(); len(r) > 0 {
			b.t.Errorf("cancelled tasks reported %+v", r)
		}
	})
}

func TestTaskMovesWithItsPartition(t *testing.T) {
	withFixture(t, func(b *fixture) {
		b.start("a", nil)
		b.order("p", protocol.Mapping, 0, 1)
		b.wantRunning("a p0", "a p1")
		b.start("b", nil)
		if got := b.settled(); !slices.Equal(got, []string{"a p0", "b p1"}) && !slices.Equal(got, []string{"a p1", "b p0"}) {
			b.t.Errorf("running %q, want a task each", got)
		}
	})
}

func TestStartingOverRedoesOnlyOpenTasks(t *testing.T) {
	withFixture(t, func(b *fixture) {
		b.start("a", func(ctx context.Context, client *kafka.Client) error {
			_, err := client.Ensure(ctx, names.Control, 1, nil)
			return err
		})
		b.order("p", protocol.Mapping, 0, 1)
		b.wantRunning("a p0", "a p1")
		b.task("a p0").end <- nil
		b.wantRunning("a p1")

		// The control topic seems gone, on a cluster where we may not create it.
		b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.TopicAuthorizationFailed, Count: -1})
		outage := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.Metadata}, Err: kerr.UnknownTopicOrPartition, Count: -1})
		b.wantRunning()
		outage.Remove()
		b.wantRunning("a p1")
		if !b.logged("starting over") {
			b.t.Error("no warning")
		}
	})
}

func TestOrdersOfOtherReleasesAreLeftAlone(t *testing.T) {
	const order = `{"order":{"phase":"map","plan":{"id":"theirs"},"splits":[{"partition":0}]}}`
	for version, message := range map[int]string{
		1:                    order,
		protocol.Version + 1: fmt.Sprintf(`{"version":%d,"message":%s}`, protocol.Version+1, order),
	} {
		withFixture(t, func(b *fixture) {
			send := func() {
				writer := b.client.Writer(names.Control, manifest.NewID())
				b.must(writer.Write(b.t.Context(), 0, nil, []byte(message), nil))
				_, err := writer.Flush(b.t.Context())
				b.must(err)
			}
			send()
			b.start("a", nil)
			b.wantRunning()
			if b.logged("another release") {
				b.t.Error("a message from before the start is no cause for a warning")
			}
			send()
			b.wantRunning()
			if !b.logged("another release") || !b.logged(fmt.Sprint("theirs=", version)) {
				b.t.Errorf("no warning of version %d", version)
			}
			b.order("p", protocol.Mapping, 0)
			b.wantRunning("a p0")
		})
	}
}
