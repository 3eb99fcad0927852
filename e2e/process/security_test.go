//go:build linux

package process

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// secret is every password, so that a leak is easy to find.
const secret = "correct-horse-battery"

// grant is one ACL. A resource that ends in a dash is a prefix, and "" is the source topic.
type grant struct {
	group     bool
	resource  string
	operation kadm.ACLOperation
}

// The ACLs of docs/security.md.
var (
	readSource  = grant{operation: kadm.OpRead}
	readOwn     = grant{resource: "shapeloom-", operation: kadm.OpRead}
	writeOwn    = grant{resource: "shapeloom-", operation: kadm.OpWrite}
	trimOwn     = grant{resource: "shapeloom-", operation: kadm.OpDelete}
	createOwn   = grant{resource: "shapeloom-", operation: kadm.OpCreate}
	joinGroups  = grant{group: true, resource: "shapeloom-", operation: kadm.OpRead}
	writeSource = grant{operation: kadm.OpWrite}

	toRun = []grant{readSource, readOwn, writeOwn, trimOwn, createOwn, joinGroups}
)

func without(g grant) []grant {
	return slices.DeleteFunc(slices.Clone(toRun), func(other grant) bool { return other == g })
}

// secured is a cluster that wants TLS and SCRAM, and denies what no ACL allows.
// The tests' own clients use its plaintext listener, as a superuser.
type secured struct {
	*testkafka.Cluster
	ca    string
	users chan string
}

func startSecured(t *testing.T) *secured {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	self := &x509.Certificate{
		Subject: pkix.Name{CommonName: "broker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, self, self, key.Public(), key))}))
	private := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	s := &secured{ca: writeFile(t, "ca.pem", certificate), users: make(chan string, 12)}
	options := testkafka.Options{Protocols: []string{"SASL_SSL"}, Properties: []string{
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + writeFile(t, "store.pem", private+certificate),
		"sasl.enabled.mechanisms=SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	}}
	for i := range cap(s.users) {
		user := "user" + strconv.Itoa(i)
		options.Users = append(options.Users, user+":"+secret)
		s.users <- user
	}
	s.Cluster = testkafka.StartApache(t, options)
	return s
}

// account is a deployment with a user of its own.
type account struct {
	*deployment
	user string
}

func (s *secured) account(t *testing.T, grants ...grant) account {
	user := <-s.users
	a := account{user: user, deployment: newDeployment(t, newSource(t, s.Addrs),
		"SHAPELOOM_BROKERS="+s.Secured["SASL_SSL"][0], "SHAPELOOM_TLS_CA="+s.ca, "SHAPELOOM_SASL_MECHANISM=SCRAM-SHA-512",
		"SHAPELOOM_SASL_USERNAME="+user, "SHAPELOOM_SASL_PASSWORD="+secret, "SHAPELOOM_INTERVAL=200ms", "SHAPELOOM_SHUFFLE_PARTITIONS=2")}
	a.send(40)
	a.allow(grants...)
	return a
}

func (a account) allow(grants ...grant) {
	for _, g := range grants {
		acl := kadm.NewACLs().Allow("User:" + a.user).AllowHosts("*").Operations(g.operation).ResourcePatternType(kadm.ACLPatternPrefixed)
		switch {
		case g.group:
			acl.Groups(g.resource)
		case g.resource != "":
			acl.Topics(g.resource)
		default:
			acl.Topics(a.topic).ResourcePatternType(kadm.ACLPatternLiteral)
		}
		check(a.t, must(a.admin.CreateACLs(a.t.Context(), acl))[0].Err)
		await(a.t, func() error {
			found, err := a.admin.DescribeACLs(a.t.Context(), acl)
			return unless(err == nil && len(found[0].Described) > 0, "the broker has not heard of %v: %v", g, err)
		})
	}
}

func TestSecuredCluster(t *testing.T) {
	begin(t)
	cluster := startSecured(t)
	for name, test := range map[string]func(*testing.T, *secured){
		"the least ACLs suffice": leastACLsSuffice, "each ACL is needed": eachACLIsNeeded, "topics made by hand": topicsMadeByHand,
		"no right to trim": noRightToTrim, "produce": produceNeedsOnlyWrite, "wrong connection settings": wrongConnectionSettings,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cluster)
		})
	}
}

func leastACLsSuffice(t *testing.T, cluster *secured) {
	a := cluster.account(t)
	a.followDocs("kafka-acls.sh", "User:maps", "User:"+a.user, "ships", a.topic)
	a.env = append(a.env, "SHAPELOOM_LOG_LEVEL=debug", "SHAPELOOM_REGISTRY=http://ann:"+secret+"@"+closedPort(t))
	processes := a.startAll(roles...)
	for range 2 {
		a.catchUp()
		a.send(200)
	}
	a.catchUp()
	a.awaitNoGroupLag()
	a.awaitTrimmed()

	// It exits 3 since the range has rejects.
	texts := []string{run(t, 3, a.command("replay", "--from", "earliest")).stderr.String()}
	a.compare()

	for _, p := range processes {
		_, metrics := p.get("/metrics")
		p.terminate()
		texts = append(texts, metrics, p.stderr.String())
		if strings.Contains(p.stderr.String(), "AUTHORIZATION") {
			t.Errorf("%v was denied something", p)
		}
	}
	texts = append(texts, run(t, 0, a.command("run", "--help")).stdout.String(), run(t, 0, a.command("status", "--json")).stdout.String())
	wantNoSecret(t, append(texts, contents(t, a.index))...)
}

func (a account) awaitTrimmed() {
	shuffle := a.names().Shuffle
	await(a.t, func() error {
		starts, ends := must(a.admin.ListStartOffsets(a.t.Context(), shuffle)), must(a.admin.ListEndOffsets(a.t.Context(), shuffle))
		var kept, written int64
		ends.Each(func(end kadm.ListedOffset) {
			kept, written = kept+end.Offset-starts[shuffle][end.Partition].Offset, written+end.Offset
		})
		return unless(kept == 0 && written > 0, "the shuffle topic keeps %d of %d records", kept, written)
	})
}

func contents(t *testing.T, folder string) (all string) {
	files := os.DirFS(folder)
	check(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all += string(must(fs.ReadFile(files, name)))
		}
		return err
	}))
	return all
}

func wantNoSecret(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("a secret leaked after %q", text[max(0, i-200):i])
		}
	}
}

func eachACLIsNeeded(t *testing.T, cluster *secured) {
	commands := map[*exec.Cmd][]string{}
	for g, words := range map[grant][]string{
		readSource: {"topic test-", "Read"},
		readOwn:    {"topic shapeloom-", "Read"},
		writeOwn:   {"topic shapeloom-", "Write"},
		createOwn:  {"topic shapeloom-", "Create"},
		joinGroups: {"group shapeloom-", "Read"},
	} {
		commands[cluster.account(t, without(g)...).command("run")] = words
	}
	wantNoSecret(t, refusals(t, commands))
}

// An operator who grants nothing in advance learns from the first error what to create,
// and then allows only this index's own topics and groups.
func topicsMadeByHand(t *testing.T, cluster *secured) {
	a := cluster.account(t, readSource)
	refusal := run(t, 1, a.command("committer")).stderr.String()
	wanted := regexp.MustCompile(`kafka-topics (--create --topic (shapeloom-\w+-).*)`).FindAllStringSubmatch(refusal, -1)
	if len(wanted) != 2 {
		t.Fatal("want the names and settings of two topics:\n" + refusal)
	}
	for _, topic := range wanted {
		testkafka.Tool(t, "topics", append(strings.Fields(topic[1]), "--bootstrap-server", a.brokers[0])...)
	}
	for _, g := range []grant{readOwn, writeOwn, trimOwn, joinGroups} {
		g.resource = wanted[0][2]
		a.allow(g)
	}
	run(t, 0, a.command("run", "--until-caught-up"))
	run(t, 0, a.command("verify"))
	a.compare()

	wantIn(t, run(t, 1, a.command("remove")).stderr.String(), "deleting group "+wanted[0][2], "no ACL allows Delete")
	a.allow(grant{group: true, resource: wanted[0][2], operation: kadm.OpDelete})
	run(t, 0, a.command("remove"))
	a.awaitRemoved()
}

// followDocs runs each command of docs/security.md that starts with one of Kafka's tools.
func (d *deployment) followDocs(tool string, oldNew ...string) {
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "security.md"))))
	page = strings.NewReplacer(append(oldNew, "$BROKER", d.brokers[0], "\\\n", "", `"`, "")...).Replace(page)
	for line := range strings.Lines(page) {
		if args, ok := strings.CutPrefix(line, tool); ok {
			testkafka.Tool(d.t, strings.TrimSuffix(strings.TrimPrefix(tool, "kafka-"), ".sh"), strings.Fields(args)...)
		}
	}
}

func noRightToTrim(t *testing.T, cluster *secured) {
	a := cluster.account(t, without(trimOwn)...)
	a.start("run").awaitLog("WARN.*trimming topic shapeloom-.*Delete")
	a.send(40)
	a.compare()
}

func produceNeedsOnlyWrite(t *testing.T, cluster *secured) {
	a := cluster.account(t, writeSource)
	cmd := shapeloom("produce", airports())
	cmd.Env = append(cmd.Env, a.env...)
	wantIn(t, run(t, 0, cmd).stderr.String(), "3,376 records")
}

func wrongConnectionSettings(t *testing.T, cluster *secured) {
	a := cluster.account(t, toRun...)
	bare := func(flags ...string) *exec.Cmd {
		return shapeloom(append([]string{"run", a.index, "--topic", a.topic, "--brokers", cluster.Secured["SASL_SSL"][0]}, flags...)...)
	}
	wantNoSecret(t, refusals(t, map[*exec.Cmd][]string{
		a.command("run", "--sasl-password", secret+"!"):                {"SASL_AUTHENTICATION_FAILED"},
		a.command("run", "--sasl-mechanism", "PLAIN"):                  {"UNSUPPORTED_SASL_MECHANISM"},
		a.command("run", "--tls=false"):                                {"plaintext connection speaking to a tls"},
		a.command("run", "--tls=false", "--brokers", cluster.Addrs[0]): {"takes no login"},
		bare():                       {"plaintext connection speaking to a tls"},
		bare("--tls"):                {"unknown authority"},
		bare("--tls-ca", cluster.ca): {"is SASL missing"},
	}))
}
