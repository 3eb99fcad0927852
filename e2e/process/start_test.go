//go:build linux

package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// refusals runs commands side by side, each of which must fail within 15 s and say why.
func refusals(t *testing.T, commands map[*exec.Cmd][]string) (logs string) {
	t.Helper()
	began, processes := time.Now(), []*process{}
	for cmd := range commands {
		processes = append(processes, spawn(t, cmd, true))
	}
	for _, p := range processes {
		p.wantExit(1)
		wantIn(t, p.stderr.String(), commands[p.cmd]...)
		logs += p.stderr.String()
	}
	took := time.Since(began)
	t.Logf("within %.1f s:\n%s", took.Seconds(), logs)
	if took > 15*time.Second {
		t.Error("that is over 15 s")
	}
	return logs
}

// closedPort returns an address that is ours for the test, and that refuses connections.
func closedPort(t *testing.T) string {
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	t.Cleanup(func() { _ = syscall.Close(socket) })
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return "127.0.0.1:" + strconv.Itoa(must(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port)
}

func TestUnreachableBrokerIsNamed(t *testing.T) {
	d := newDeployment(t, newSource(t, begin(t)))
	closed, mute := closedPort(t), listen(t).Addr().String()
	refusals(t, map[*exec.Cmd][]string{
		d.command("run", "--brokers", closed):                                 {closed, "connection refused"},
		d.command("reducer", "--brokers", closed):                             {closed, "connection refused"},
		shapeloom("produce", airports(), "--topic", "t", "--brokers", closed): {closed, "connection refused"},
		d.command("partitioner", "--brokers", mute):                           {mute, "no answer"},
		d.command("committer", "--brokers", mute, "--tls"):                    {mute, "no answer"},
		d.command("run", "--tls"):                                             {d.brokers[0], "using TLS when the broker is not"},
		d.command("run", "--topic", d.topic+"-typo"):                          {d.topic + "-typo does not exist"},
	})
	if _, err := os.Stat(d.index); err == nil {
		t.Error("a failed start left an index behind")
	}
	if topics := must(d.admin.ListTopics(t.Context())); topics.Has(d.topic + "-typo") {
		t.Error("a typo created a topic")
	}
}

func TestOneBrokerThatAnswersIsEnough(t *testing.T) {
	d := newDeployment(t, newSource(t, begin(t)))
	d.send(10)
	brokers := strings.Repeat(listen(t).Addr().String()+",", 5) + closedPort(t) + "," + d.brokers[0]
	if log := run(t, 0, d.command("run", "--until-caught-up", "--brokers", brokers)).stderr.String(); strings.Contains(log, "timeout") {
		t.Errorf("it waited for a broker that hangs:\n%s", log)
	}
	d.compare()
}

func TestUnwritableStoreIsNamed(t *testing.T) {
	d := newDeployment(t, newSource(t, begin(t)))
	at := func(role, index string, env ...string) *exec.Cmd {
		cmd := d.command(role)
		cmd.Args[2], cmd.Env = index, append(cmd.Env, env...)
		// Permissions mean nothing to root.
		if os.Getuid() == 0 {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
		}
		return cmd
	}
	readOnly := filepath.Join(bin, "read-only")
	check(t, os.MkdirAll(readOnly, 0o555))
	s3 := func(address string) []string {
		return []string{"AWS_ENDPOINT_URL=http://" + address, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key"}
	}
	refusals(t, map[*exec.Cmd][]string{
		at("committer", readOnly):                                      {readOnly, "permission denied"},
		at("reducer", readOnly+"/index"):                               {readOnly, "permission denied"},
		at("run", filepath.Join(bin, "shapeloom", "index")):            {"not a directory"},
		at("run", "s3://maps/index", s3(closedPort(t))...):             {"s3://maps/index", "connection refused"},
		at("run", "s3://maps/index", s3(listen(t).Addr().String())...): {"s3://maps/index"},
	})
}
