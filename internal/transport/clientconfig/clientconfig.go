// Package clientconfig turns flags and a client.properties file, in Java's or
// librdkafka's dialect, into the options that connect to a secured Kafka. Its
// errors name settings and files but never quote a value, which may be a secret.
// It knows nothing of what the connection is used for.
package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Config says how to reach Kafka. What is set here overrides the File.
type Config struct {
	// File is the path of a client.properties file.
	File    string
	Brokers []string
	// Rack is where this process runs, so that it can fetch from a replica nearby.
	Rack string

	// TLS is nil if the user did not say. Any certificate then turns it on.
	TLS *bool
	// CA, Cert and Key are PEM text, or the paths of PEM, PKCS12 or JKS files.
	CA, Cert, Key string
	KeyPassword   string

	Mechanism string
	// Username and Password are the client's id and secret for OAUTHBEARER.
	Username, Password string
	// TokenURL is an OAuth token endpoint, or a file: URL of a token.
	TokenURL string
	Scope    string
}

// Resolve returns the brokers, which may be none, and the options to reach them with.
func (c *Config) Resolve() ([]string, []kgo.Opt, error) {
	file, err := readProperties(c.File)
	if err != nil {
		return nil, nil, fmt.Errorf("client properties: %w", err)
	}
	brokers, err := splitBrokers(cmp.Or(strings.Join(c.Brokers, ","), file.get("bootstrap.servers", "metadata.broker.list")))
	if err != nil {
		return nil, nil, err
	}
	options, err := c.security(file)
	if err != nil {
		return nil, nil, err
	}
	if id := file.get("client.id"); id != "" {
		options = append(options, kgo.ClientID(id))
	}
	if rack := cmp.Or(c.Rack, file.get("client.rack")); rack != "" {
		options = append(options, kgo.Rack(rack))
	}
	return brokers, options, nil
}

func splitBrokers(list string) ([]string, error) {
	if strings.Contains(list, "@") {
		return nil, errors.New("a broker's address is HOST:PORT: give credentials with --sasl-username and SHAPELOOM_SASL_PASSWORD")
	}
	var brokers []string
	for address := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		// Both dialects allow a listener's name before the address.
		if _, bare, ok := strings.Cut(address, "://"); ok {
			address = bare
		}
		brokers = append(brokers, address)
	}
	return brokers, nil
}

func (c *Config) security(file properties) (options []kgo.Opt, err error) {
	encrypt, login, chosen, err := c.protocol(file)
	if err != nil {
		return nil, err
	}
	if encrypt {
		config, err := c.tlsConfig(file)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if login {
		mechanism, err := c.mechanism(file)
		if err != nil {
			return nil, err
		}
		if name := mechanism.Name(); !encrypt && !chosen && !strings.HasPrefix(name, "SCRAM") {
			return nil, fmt.Errorf("SASL %s without TLS sends its secret in the clear: add --tls, or --tls=false to accept that", name)
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

// protocol decides on TLS and SASL. chosen is true if the user spoke for or against TLS.
func (c *Config) protocol(file properties) (encrypt, login, chosen bool, err error) {
	switch protocol := strings.ToUpper(file.get("security.protocol")); protocol {
	case "":
		encrypt = file.get(caKeys...) != "" || file.get(certKeys...) != ""
		login = file.get("sasl.jaas.config", "sasl.username", tokenURLKey) != ""
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
		encrypt, login = strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL")
		chosen = login
	default:
		return false, false, false, fmt.Errorf("%s: security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", c.File)
	}
	encrypt = encrypt || cmp.Or(c.CA, c.Cert, c.Key) != ""
	login = login || cmp.Or(c.Mechanism, c.Username, c.Password, c.TokenURL) != ""
	// MSK offers its IAM login over TLS alone.
	encrypt = encrypt || !chosen && strings.EqualFold(c.Mechanism, "AWS_MSK_IAM")
	if c.TLS != nil {
		encrypt, chosen = *c.TLS, true
	}
	return encrypt, login, chosen, nil
}
