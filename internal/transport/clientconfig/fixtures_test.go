package clientconfig_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/transport/clientconfig"
)

// secret is in every password, so that a leak is easy to see.
const secret = "hunter2"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// pki is a folder with ca.pem, and NAME.pem and NAME.key for server, client and elsewhere.
type pki struct {
	t      *testing.T
	folder string
}

func newPKI(t *testing.T) pki {
	p := pki{t, t.TempDir()}
	var ca *x509.Certificate
	var caKey *ecdsa.PrivateKey
	for _, name := range []string{"ca", "server", "client", "elsewhere"} {
		key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
			IsCA: name == "ca", BasicConstraintsValid: true,
		}
		switch name {
		case "ca":
			ca, caKey = template, key
		case "server":
			template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
		}
		der := must(x509.CreateCertificate(rand.Reader, template, ca, key.Public(), caKey))
		p.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
		p.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})))
	}
	return p
}

func (p pki) path(name string) string { return filepath.ToSlash(filepath.Join(p.folder, name)) }
func (p pki) read(name string) string { return string(must(os.ReadFile(p.path(name)))) }

func (p pki) write(name, text string) string {
	if err := os.WriteFile(p.path(name), []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
	return p.path(name)
}

// properties writes a client properties file in which DIR stands for the folder.
func (p pki) properties(text string) clientconfig.Config {
	return clientconfig.Config{File: p.write(rand.Text(), strings.ReplaceAll(text, "DIR", p.path("")))}
}

func (p pki) run(command string) {
	p.t.Helper()
	args := strings.Fields(command)
	cmd := exec.CommandContext(p.t.Context(), testenv.Program(p.t, args[0]), args[1:]...)
	cmd.Dir = p.folder
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

func (p pki) serverTLS(name string, clients tls.ClientAuthType) kfake.Opt {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(p.read("ca.pem")))
	identity := must(tls.LoadX509KeyPair(p.path(name+".pem"), p.path(name+".key")))
	return kfake.TLS(&tls.Config{Certificates: []tls.Certificate{identity}, ClientCAs: pool, ClientAuth: clients})
}

func broker(t *testing.T, options ...kfake.Opt) []string {
	cluster := must(kfake.NewCluster(append(options, kfake.NumBrokers(1))...))
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()
}

// expect connects with config, and wants an error that says want, or none if that is empty.
func expect(t *testing.T, config clientconfig.Config, brokers []string, want string) {
	t.Helper()
	config.Brokers = brokers
	brokers, options, err := config.Resolve()
	if err == nil {
		client := must(kgo.NewClient(append(options, kgo.SeedBrokers(brokers...))...))
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err = client.Ping(ctx)
	}
	switch {
	case err == nil && want == "":
	case err == nil || want == "" || !strings.Contains(err.Error(), want):
		t.Errorf("got error %v, want %q", err, want)
	case strings.Contains(err.Error(), secret) || strings.Contains(err.Error(), "-----"):
		t.Errorf("a secret leaked: %v", err)
	}
}
