package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom/internal/transport/clientconfig"
)

// kafkaFlags say how to reach Kafka.
type kafkaFlags struct {
	config clientconfig.Config
	tls    bool
	flags  *pflag.FlagSet
}

func (k *kafkaFlags) register(flags *pflag.FlagSet) {
	c := &k.config
	k.flags = flags
	flags.StringSliceVar(&c.Brokers, "brokers", nil, "Kafka's `HOST:PORT` addresses, separated by commas")
	flags.StringVar(&c.File, "client-properties", "", "a Java or librdkafka `FILE` of connection settings, which flags override")
	flags.StringVar(&c.Rack, "rack", "", "this process's `ZONE`, to fetch from a replica with that broker.rack")
	flags.BoolVar(&k.tls, "tls", false, "encrypt connections to Kafka; --tls-ca and --tls-cert imply it")
	flags.StringVar(&c.CA, "tls-ca", "", "`FILE` of the authorities to trust in place of the system's")
	flags.StringVar(&c.Cert, "tls-cert", "", "the client certificate's `FILE` for mutual TLS: PEM, PKCS12 or JKS")
	flags.StringVar(&c.Key, "tls-key", "", "the private key's `FILE`, if --tls-cert lacks it")
	flags.StringVar(&c.KeyPassword, "tls-key-password", "", "the private key's `PASSWORD`; prefer SHAPELOOM_TLS_KEY_PASSWORD")
	flags.StringVar(&c.Mechanism, "sasl-mechanism", "", "`NAME` of the login: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM")
	flags.StringVar(&c.Username, "sasl-username", "", "the `USER`, or the OAuth client id")
	flags.StringVar(&c.Password, "sasl-password", "", "the `PASSWORD`, or the OAuth client secret; prefer SHAPELOOM_SASL_PASSWORD")
	flags.StringVar(&c.TokenURL, "oauth-token-url", "", "`URL` of the OAuth token endpoint, or file:PATH of a token")
	flags.StringVar(&c.Scope, "oauth-scope", "", "the OAuth `SCOPE` to ask for")
}

// resolve returns the brokers, which may be none, and the options to reach them with.
func (k *kafkaFlags) resolve() (brokers []string, opts []kgo.Opt, err error) {
	if k.flags.Changed("tls") {
		k.config.TLS = &k.tls
	}
	brokers, opts, err = k.config.Resolve()
	if err != nil || len(brokers) > 0 {
		return brokers, opts, err
	}
	// A variable may be meant for other commands, but a flag is meant for this one.
	k.flags.Visit(func(f *pflag.Flag) {
		if f.Name != "brokers" && isConnectionFlag(f.Name) && os.Getenv(variableOf(f.Name)) == "" {
			err = fmt.Errorf("--%s says how to reach Kafka, and no broker is named: add --brokers, or leave it out", f.Name)
		}
	})
	return nil, opts, err
}

func isConnectionFlag(name string) bool {
	connection := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(kafkaFlags).register(connection)
	return connection.Lookup(name) != nil
}
