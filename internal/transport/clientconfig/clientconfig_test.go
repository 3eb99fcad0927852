package clientconfig_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport/clientconfig"
)

type config = clientconfig.Config

func TestBrokersComeFromFlagsOrElseTheFile(t *testing.T) {
	c := newPKI(t).properties("\uFEFFbootstrap.servers = SASL_SSL://a:1, b:2 \r\nacks=all\r\nsecurity.protocol=PLAINTEXT\r\nsasl.username=unused")
	if brokers, options, err := c.Resolve(); err != nil || len(options) > 0 || !slices.Equal(brokers, []string{"a:1", "b:2"}) {
		t.Errorf("got %v, %v, %v", brokers, options, err)
	}
	c.Brokers = []string{"c:3"}
	if brokers, _, err := c.Resolve(); err != nil || !slices.Equal(brokers, c.Brokers) {
		t.Errorf("got %v, %v", brokers, err)
	}
}

func TestServerCertificateIsChecked(t *testing.T) {
	p, stranger := newPKI(t), newPKI(t)
	right, misnamed := broker(t, p.serverTLS("server", tls.NoClientCert)), broker(t, p.serverTLS("elsewhere", tls.NoClientCert))
	expect(t, config{CA: p.path("ca.pem")}, right, "")
	expect(t, config{CA: p.path("ca.pem")}, misnamed, "IP SANs")
	expect(t, config{CA: stranger.path("ca.pem")}, right, "unknown authority")
	expect(t, config{TLS: new(true)}, right, "certificate")
	const anyName = "security.protocol=SSL\nssl.truststore.location=DIR/ca.pem\nssl.endpoint.identification.algorithm="
	expect(t, p.properties(anyName), misnamed, "")
	expect(t, stranger.properties(anyName), misnamed, "unknown authority")
	expect(t, p.properties("security.protocol=ssl\nenable.ssl.certificate.verification=false"), misnamed, "")
}

func TestMutualTLSFromPEM(t *testing.T) {
	p := newPKI(t)
	brokers := broker(t, p.serverTLS("server", tls.RequireAndVerifyClientCert))
	ca := p.path("ca.pem")
	expect(t, config{CA: ca, Cert: p.path("client.pem"), Key: p.path("client.key")}, brokers, "")
	expect(t, config{CA: ca, Cert: p.read("ca.pem") + p.read("client.pem") + p.read("client.key")}, brokers, "")
	expect(t, config{CA: ca, Cert: p.path("client.pem"), Key: p.path("server.key")}, brokers, "no certificate with its private key")
	expect(t, p.properties("ssl.ca.location=DIR/ca.pem\nssl.certificate.location=DIR/client.pem\nssl.key.location=DIR/client.key"), brokers, "")
	inline := func(name string) string { return strings.ReplaceAll(strings.TrimSpace(p.read(name)), "\n", " \\\n  ") }
	expect(t, p.properties("security.protocol=SSL\nssl.truststore.certificates="+inline("ca.pem")+
		"\nssl.keystore.certificate.chain="+inline("client.pem")+"\nssl.keystore.key="+inline("client.key")), brokers, "")
}

func TestMutualTLSFromOpenSSLAndKeytool(t *testing.T) {
	p := newPKI(t)
	p.run("openssl pkcs8 -topk8 -in client.key -out pkcs8.key -passout pass:" + secret)
	p.run("openssl ec -aes128 -in client.key -out legacy.key -passout pass:" + secret)
	p.run("openssl pkcs12 -export -name me -in client.pem -inkey client.key -certfile ca.pem -out key.PKCS12 -passout pass:" + secret)
	p.run("keytool -importkeystore -srckeystore key.PKCS12 -srcstorepass " + secret +
		" -alias me -destkeystore key.JKS -deststoretype JKS -deststorepass " + secret + " -destkeypass key" + secret)
	brokers := broker(t, p.serverTLS("server", tls.RequireAndVerifyClientCert))
	for _, key := range []string{"pkcs8.key", "legacy.key"} {
		c := config{CA: p.path("ca.pem"), Cert: p.path("client.pem"), Key: p.path(key), KeyPassword: secret}
		expect(t, c, brokers, "")
		c.KeyPassword += "x"
		expect(t, c, brokers, "SHAPELOOM_TLS_KEY_PASSWORD")
	}
	for _, kind := range []string{"PKCS12", "JKS"} {
		p.run("keytool -importcert -noprompt -file ca.pem -storetype " + kind + " -keystore trust." + kind + " -storepass " + secret)
		text := "security.protocol=SSL\nssl.truststore.location=DIR/trust." + kind + "\nssl.keystore.location=DIR/key." + kind +
			"\nssl.key.password=key" + secret + "\nssl.keystore.password=" + secret + "\nssl.truststore.password="
		expect(t, p.properties(text+secret), brokers, "")
		expect(t, p.properties(text+secret+"x"), brokers, "trust."+kind+": the store is damaged or its password is wrong")
		if kind == "JKS" {
			expect(t, p.properties(text), brokers, "")
		}
	}
}

func TestPasswordsArriveAsWritten(t *testing.T) {
	const password = secret + ` \"${x};#=`
	p := newPKI(t)
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		brokers := broker(t, p.serverTLS("server", tls.NoClientCert), kfake.EnableSASL(), kfake.Superuser(mechanism, "ann", password))
		expect(t, config{CA: p.path("ca.pem"), Mechanism: strings.ToLower(mechanism), Username: "ann", Password: password}, brokers, "")
		expect(t, p.properties("security.protocol=sasl_ssl\nssl.ca.location=DIR/ca.pem\nsasl.mechanisms="+mechanism+
			"\nsasl.username=ann\nsasl.password="+password), brokers, "")
		java := "security.protocol=SASL_SSL\nssl.truststore.location=DIR/ca.pem\nsasl.mechanism=" + mechanism +
			"\nsasl.jaas.config=org.example.LoginModule required \\\n  username='ann' \\\n  password="
		expect(t, p.properties(java+`"`+secret+` \\\\\\"${x};#=";`), brokers, "")
		overridden := p.properties(java + "stale;")
		overridden.Password = password
		expect(t, overridden, brokers, "")
	}
}

func TestMistakesAreNamedWithoutSecrets(t *testing.T) {
	p := newPKI(t)
	brokers := broker(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", secret))
	expect(t, config{Mechanism: "PLAIN", Username: "ann", Password: secret, TLS: new(false)}, brokers, "")
	expect(t, config{}, []string{"ann:" + secret + "@" + brokers[0]}, "HOST:PORT")
	for want, c := range map[string]config{
		"in the clear":                {Mechanism: "PLAIN", Username: "ann", Password: secret},
		"set --sasl-mechanism":        {Password: secret},
		"needs a user and a password": {Mechanism: "SCRAM-SHA-256", Password: secret},
		"needs --oauth-token-url":     {Mechanism: "OAUTHBEARER", TokenURL: secret},
		"holds no certificate":        {CA: p.read("client.key")},
		"the text given":              {Key: strings.Repeat(secret, 20)},
		"absent.pem":                  {CA: p.path("absent.pem")},
		"not a PEM, PKCS12 or JKS":    {Cert: p.write("junk", secret)},
		"absent.properties":           {File: p.path("absent.properties")},
		"security.protocol must be":   p.properties("security.protocol=SSL\\\nssl.key.password=" + secret),
		"no other is supported":       p.properties("security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI"),
		"stray backslash":             p.properties(`ssl.key.password=\u` + secret),
		"config.providers":            p.properties("config.providers=env"),
	} {
		expect(t, c, brokers, want)
	}
}

// tokenEndpoint hands an unsigned token to one client, and echoes what others send.
func tokenEndpoint(t *testing.T) (url, token string, issued *atomic.Int32) {
	encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	now := time.Now().Unix()
	token = encode(`{"alg":"none"}`) + "." + encode(fmt.Sprintf(`{"sub":"ann","iat":%d,"exp":%d}`, now-60, now+3600)) + "."
	issued = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, password, _ := r.BasicAuth(); id != "ann" || password != secret || r.FormValue("scope") != "kafka" {
			http.Error(w, password+r.FormValue("client_secret"), http.StatusUnauthorized)
			return
		}
		issued.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, token)
	}))
	t.Cleanup(server.Close)
	return server.URL, token, issued
}

func TestOAuthTokens(t *testing.T) {
	p := newPKI(t)
	url, token, issued := tokenEndpoint(t)
	// The embedded broker has no OAUTHBEARER, so look at what would be sent to one.
	greeting := func(c config) string {
		_, options, err := c.Resolve()
		client := must(kgo.NewClient(append(must(options, err), kgo.SeedBrokers("127.0.0.1:0"))...))
		defer client.Close()
		mechanism := client.OptValue(kgo.SASL).([]sasl.Mechanism)[0]
		_, _, _ = mechanism.Authenticate(t.Context(), "")
		_, message, err := mechanism.Authenticate(t.Context(), "")
		return fmt.Sprint(string(message), err)
	}
	common := "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=" + url + "\n"
	for _, text := range []string{
		"sasl.jaas.config=M required clientId='ann' clientSecret='" + secret + "' scope='kafka' extension_pool='p';",
		"sasl.oauthbearer.client.id=ann\nsasl.oauthbearer.client.secret=" + secret + "\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.extensions=pool=p",
	} {
		if got := greeting(p.properties(common + text)); !strings.Contains(got, "auth=Bearer "+token+"\x01pool=p\x01") {
			t.Errorf("sent %q", got)
		}
	}
	if issued.Load() != 2 {
		t.Errorf("two clients fetched %d tokens", issued.Load())
	}
	if got := greeting(config{TLS: new(true), TokenURL: "file:" + p.write("token", token+"\n")}); !strings.Contains(got, token+"\x01") {
		t.Errorf("sent %q", got)
	}
	got := greeting(config{TLS: new(true), TokenURL: url + "?key=" + secret, Username: "bob", Password: secret})
	if !strings.Contains(got, "401 Unauthorized") || strings.Contains(got, secret) {
		t.Errorf("a refusal gave %q", got)
	}
}

func TestSecuredApacheKafka(t *testing.T) {
	p := newPKI(t)
	const listener, modules = "listener.name.sasl_ssl.", "org.apache.kafka.common.security."
	cluster := testkafka.StartApache(t, testkafka.Options{
		Protocols: []string{"SASL_SSL", "SSL"},
		Users:     []string{"ann:" + secret},
		Properties: []string{
			"ssl.keystore.type=PEM", "ssl.keystore.location=" + p.write("store.pem", p.read("server.key")+p.read("server.pem")),
			"ssl.truststore.type=PEM", "ssl.truststore.location=" + p.path("ca.pem"),
			"listener.name.ssl.ssl.client.auth=required",
			"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			listener + "plain.sasl.jaas.config=" + modules + `plain.PlainLoginModule required user_ann="` + secret + `";`,
			listener + "scram-sha-256.sasl.jaas.config=" + modules + "scram.ScramLoginModule required;",
			listener + "scram-sha-512.sasl.jaas.config=" + modules + "scram.ScramLoginModule required;",
			listener + "oauthbearer.sasl.jaas.config=" + modules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
		},
	})
	ca, withLogin := p.path("ca.pem"), cluster.Secured["SASL_SSL"]
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		expect(t, config{CA: ca, Mechanism: mechanism, Username: "ann", Password: secret}, withLogin, "")
		expect(t, config{CA: ca, Mechanism: mechanism, Username: "ann", Password: secret + "x"}, withLogin, "SASL_AUTHENTICATION_FAILED")
	}
	url, _, _ := tokenEndpoint(t)
	expect(t, config{CA: ca, TokenURL: url, Username: "ann", Password: secret, Scope: "kafka"}, withLogin, "")
	expect(t, config{CA: ca, Cert: p.path("client.pem"), Key: p.path("client.key")}, cluster.Secured["SSL"], "")

	// One file serves both Kafka's own tools and us.
	shared := p.properties("security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=DIR/ca.pem\n" +
		"sasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=" + modules + `scram.ScramLoginModule required username="ann" password="` + secret + `";`)
	testkafka.Tool(t, "topics", "--list", "--bootstrap-server", withLogin[0], "--command-config", shared.File)
	expect(t, shared, withLogin, "")
}
