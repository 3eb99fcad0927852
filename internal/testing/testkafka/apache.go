package testkafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cenkalti/backoff/v7"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

// Options describe a cluster for StartApache.
type Options struct {
	// Nodes is the number of brokers, 1 if 0. With three, topics have three replicas.
	Nodes int
	// Properties are KEY=VALUE settings for every broker.
	Properties []string
	// Protocols are further listeners, each named after its security protocol:
	// SSL, SASL_SSL or SASL_PLAINTEXT.
	Protocols []string
	// Users are the USER:PASSWORD pairs that SCRAM knows.
	Users []string
}

// Cluster is an Apache Kafka of a test's own. Its nodes are numbered from 1, as
// in Kafka's metadata.
type Cluster struct {
	// Addrs are the plaintext listeners, whose principal is User:ANONYMOUS.
	Addrs []string
	// Secured holds the listeners of each of Options.Protocols.
	Secured map[string][]string

	t     testing.TB
	nodes []*node
}

type node struct {
	args    []string
	log     string
	process *os.Process
	exited  chan struct{}
}

// StartApache starts a cluster on loopback that ends with the test. It skips
// the test unless SHAPELOOM_TEST_KAFKA is an address, since it needs Java and
// takes a while. Without one it skips even a strict run, which repeats such
// tests on Apache Kafka.
func StartApache(t testing.TB, options Options) *Cluster {
	t.Helper()
	if Embedded() || os.Getenv(variable) == "docker" {
		t.Skip("needs Apache Kafka: run scripts/kafka and set " + variable + " to its address")
	}
	testenv.Program(t, "java")
	count := max(options.Nodes, 1)
	ports := freePorts(t, count*(2+len(options.Protocols)))
	controllers, ports := ports[:count], ports[count:]
	c := &Cluster{t: t, Secured: map[string][]string{}}
	for i := range count {
		own := ports[i*len(ports)/count:]
		folder := t.TempDir()
		args := append(c.listen(own[0], controllers[i], options.Protocols, own[1:]),
			"--data", folder, "--node", strconv.Itoa(i+1), "--controllers", strings.Join(controllers, ","))
		for _, property := range options.Properties {
			args = append(args, "--set", property)
		}
		for _, user := range options.Users {
			args = append(args, "--scram", user)
		}
		c.nodes = append(c.nodes, &node{args: args, log: filepath.Join(folder, "output")})
	}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			n.kill()
		}
	})
	for _, n := range c.nodes {
		n.start(t)
	}
	for id := 1; id <= count; id++ {
		c.awaitNode(id)
	}
	return c
}

// listen records one node's addresses and returns the arguments that open them.
func (c *Cluster) listen(port, controller string, protocols, ports []string) []string {
	const host = "127.0.0.1:"
	c.Addrs = append(c.Addrs, host+port)
	listeners := "listeners=CLIENT://" + host + port + ",CONTROLLER://" + host + controller
	security := "listener.security.protocol.map=CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT"
	for i, protocol := range protocols {
		c.Secured[protocol] = append(c.Secured[protocol], host+ports[i])
		listeners += "," + protocol + "://" + host + ports[i]
		security += "," + protocol + ":" + protocol
	}
	return []string{port, "--set", listeners, "--set", security}
}

// Kill ends a node at once, as kill -9 does.
func (c *Cluster) Kill(id int) { c.nodes[id-1].kill() }

// Restart starts a node again on its data and port, killing it first if it runs,
// and returns once it serves.
func (c *Cluster) Restart(id int) {
	c.t.Helper()
	c.Kill(id)
	c.nodes[id-1].start(c.t)
	c.awaitNode(id)
}

// awaitNode waits until a node knows itself and every other running node.
func (c *Cluster) awaitNode(id int) {
	c.t.Helper()
	n := c.nodes[id-1]
	err := await(c.t.Context(), func(ctx context.Context) error {
		select {
		case <-n.exited:
			return backoff.Permanent(errors.New("it exited"))
		default:
		}
		admin := newAdmin(c.t, c.Addrs[id-1:id])
		defer admin.Close()
		brokers, err := admin.ListBrokers(ctx)
		for i, other := range c.nodes {
			if err == nil && other.process != nil && !slices.Contains(brokers.NodeIDs(), int32(i+1)) {
				err = fmt.Errorf("node %d has not joined", i+1)
			}
		}
		return err
	})
	if err != nil {
		output, _ := os.ReadFile(n.log)
		c.t.Fatalf("Kafka node %d: %v\n%s", id, err, output[max(len(output)-8000, 0):])
	}
}

func script() string { return filepath.Join(testenv.Root(), "scripts", "kafka") }

func (n *node) start(t testing.TB) {
	t.Helper()
	log, err := os.Create(n.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), script(), n.args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	// The optimising compiler costs a short test more than it gains.
	cmd.Env = append(os.Environ(), "JDK_JAVA_OPTIONS=-XX:TieredStopAtLevel=1")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // a killed broker always fails
		close(exited)
	}()
}

func (n *node) kill() {
	if n.process != nil {
		_ = n.process.Kill() // fails only if it has already exited
		<-n.exited
		n.process = nil
	}
}

// Tool runs one of Kafka's own tools, such as "consumer-groups", and returns what it prints.
func Tool(t testing.TB, name string, args ...string) string {
	t.Helper()
	testenv.Program(t, "java")
	out, err := exec.CommandContext(t.Context(), script(), append([]string{"tool", name}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kafka-%s: %v\n%s", name, err, out)
	}
	return string(out)
}

// freePorts picks ports below those that the system hands to outgoing
// connections, which could take one while its node is starting or down.
func freePorts(t testing.TB, n int) []string {
	t.Helper()
	var ports []string
	for tries := 0; len(ports) < n; tries++ {
		port := strconv.Itoa(20_000 + rand.IntN(12_000))
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port)
		if err == nil {
			defer listener.Close()
			ports = append(ports, port)
		} else if tries > 100*n {
			t.Fatal(err)
		}
	}
	return ports
}
