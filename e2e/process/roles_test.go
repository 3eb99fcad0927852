//go:build linux

package process

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// Each order makes an index of its own on the one topic.
func TestRolesStartInAnyOrder(t *testing.T) {
	s := newSource(t, begin(t))
	s.send(1000)
	var deployments []*deployment
	var processes []*process
	for _, order := range [][]string{
		{"reducer", "partitioner", "reducer", "committer"},
		{"committer", "committer", "partitioner", "partitioner", "partitioner", "reducer"},
		{"partitioner", "run", "run"},
	} {
		d := newDeployment(t, s, "SHAPELOOM_INTERVAL=200ms")
		deployments, processes = append(deployments, d), append(processes, d.startAll(order...)...)
		s.send(1000)
	}
	for _, d := range deployments {
		d.compare()
	}
	for _, p := range processes {
		p.terminate()
	}
}

// Every time limit is the default. The targets are 20 s and 3 s on a quiet
// machine; the bounds here only tell a hand-over from a session's or a plan's expiry.
func TestCommitsResume(t *testing.T) {
	brokers := begin(t)
	for _, role := range roles {
		for name, fault := range map[string]struct {
			end   func(*process)
			bound time.Duration
		}{"kill": {(*process).kill, 29 * time.Second}, "term": {(*process).terminate, 9 * time.Second}} {
			t.Run(role+"/"+name, func(t *testing.T) {
				t.Parallel()
				// With a few cells, each reducer has work in each plan.
				d := newDeployment(t, newSource(t, brokers), "SHAPELOOM_CELL_SIZE=64KiB", "SHAPELOOM_SHUFFLE_PARTITIONS=2")
				d.send(2000)
				stop := d.flow(20)
				victim, leader := d.startWithStandby(role)
				before := d.awaitNextPlan(leader)
				stop()
				struck := time.Now()
				fault.end(victim)
				d.awaitHead("new", func(head *table.Snapshot) bool { return head.Version > before })
				took := time.Since(struck)
				t.Logf("commits resumed after %.1f s", took.Seconds())
				if took > fault.bound {
					t.Errorf("that is over %v", fault.bound)
				}
				d.compare()
			})
		}
	}
}

// startWithStandby starts each role, and a second of one. Of those two, victim has work.
func (d *deployment) startWithStandby(role string) (victim, leader *process) {
	processes := d.startAll(append(slices.Clone(roles), role)...)
	if role == "committer" {
		leader, other := processes[0], processes[len(roles)]
		await(d.t, func() error {
			leader, other = other, leader
			return unless(leader.metric("shapeloom_leader") == 1, "no committer leads")
		})
		return leader, leader
	}
	group := map[string]string{"partitioner": d.names().Partitioners, "reducer": d.names().Reducers}[role]
	await(d.t, func() error {
		groups, err := d.admin.DescribeGroups(d.t.Context(), group)
		members := groups[group].Members
		return unless(len(members) == 2 && !slices.ContainsFunc(members, idle), "%s has members %v: %v", group, members, err)
	})
	return processes[len(roles)], processes[0]
}

// awaitNextPlan returns a moment before a plan is due, so that the time to the
// next commit is the fault's doing and not the interval's.
func (d *deployment) awaitNextPlan(leader *process) (base schemas.Version) {
	for head := d.awaitCommit(); ; head = d.awaitCommit() {
		took := must(time.ParseDuration(leader.awaitLog(fmt.Sprintf(`committed version=%d .*took=(\S+)`, head.Version))[1]))
		if wait := time.Until(head.Time.Add(10*time.Second - took - 300*time.Millisecond)); wait > 0 {
			time.Sleep(wait)
			return head.Version
		}
	}
}

func idle(m kadm.DescribedGroupMember) bool {
	assigned, ok := m.Assigned.AsConsumer()
	return !ok || len(assigned.Topics) == 0
}

func TestBrokerRestartIsRiddenOut(t *testing.T) {
	begin(t)
	cluster := testkafka.StartApache(t, testkafka.Options{})
	d := newDeployment(t, newSource(t, cluster.Addrs), "SHAPELOOM_INTERVAL=200ms")
	processes := d.startAll(append(slices.Clone(roles), "run")...)
	stop := d.flow(500)
	d.awaitCommit()

	cluster.Kill(1)
	for _, p := range processes {
		p.awaitStatus("/readyz", http.StatusServiceUnavailable)
		p.awaitStatus("/healthz", http.StatusOK)
		p.awaitLog("WARN.*connection refused")
	}
	processes[len(roles)].terminate()
	cluster.Restart(1)
	back := time.Now()
	d.awaitCommit()
	t.Logf("commits resumed %.1f s after the broker was back", time.Since(back).Seconds())

	stop()
	d.compare()
	for _, p := range processes[:len(roles)] {
		p.awaitStatus("/readyz", http.StatusOK)
		if p.metric("shapeloom_kafka_read_bytes_total") <= 0 {
			t.Errorf("%v has lost its Kafka metrics", p)
		}
	}
}

// The leaders of the source, the shuffle and the control topic die in turn.
func TestPartitionLeadersAreKilled(t *testing.T) {
	slow(t)
	begin(t)
	cluster := testkafka.StartApache(t, testkafka.Options{Nodes: 3})
	d := newDeployment(t, newSource(t, cluster.Addrs), "SHAPELOOM_INTERVAL=200ms", "SHAPELOOM_CELL_SIZE=1MiB")
	d.send(20_000)
	d.startAll(slices.Repeat(roles, 2)...)
	stop := d.flow(1000)
	for _, topic := range []string{d.topic, d.names().Shuffle, d.names().Control} {
		var leader int32
		await(t, func() error {
			topics, err := d.admin.ListTopics(t.Context(), topic)
			first := topics[topic].Partitions[0]
			leader = first.Leader
			return unless(len(first.ISR) == 3, "topic %s has replicas %v in sync: %v", topic, first.ISR, err)
		})
		d.awaitCommit()
		killed := time.Now()
		cluster.Kill(int(leader))
		d.awaitCommit() // may have been under way
		d.catchUp()
		t.Logf("caught up %.1f s after killing node %d, a leader of %s", time.Since(killed).Seconds(), leader, topic)
		cluster.Restart(int(leader))
	}
	stop()
	head := d.compare()
	t.Logf("%d records in %d commits", head.State.Records, head.Version)
}
