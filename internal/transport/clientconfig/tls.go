package clientconfig

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Where the two dialects keep the same thing.
var (
	caKeys   = []string{"ssl.ca.location", "ssl.ca.pem", "ssl.truststore.certificates", "ssl.truststore.location"}
	certKeys = []string{"ssl.certificate.location", "ssl.certificate.pem", "ssl.keystore.certificate.chain", "ssl.keystore.location"}
	keyKeys  = []string{"ssl.key.location", "ssl.key.pem", "ssl.keystore.key"}
)

func (c *Config) tlsConfig(file properties) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	// librdkafka's "probe" means the system's authorities, as no setting does.
	if source := cmp.Or(c.CA, file.get(caKeys...)); source != "" && source != "probe" {
		password := file.get("ssl.truststore.password")
		trusted, err := readKeyring(source, password, password, false)
		if err == nil && len(trusted.certificates) == 0 {
			err = fmt.Errorf("%s holds no certificate", describe(source))
		}
		if err != nil {
			return nil, fmt.Errorf("TLS authorities: %w", err)
		}
		config.RootCAs = poolOf(trusted.certificates)
	}
	var err error
	config.Certificates, err = c.identity(file)
	if err != nil {
		return nil, fmt.Errorf("TLS client certificate: %w", err)
	}
	algorithm, set := file["ssl.endpoint.identification.algorithm"]
	switch {
	case strings.EqualFold(file.get("enable.ssl.certificate.verification"), "false"):
		config.InsecureSkipVerify = true
	case set && (algorithm == "" || strings.EqualFold(algorithm, "none")):
		// Go checks the chain and the host's name together or not at all.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			_, err := chain[0].Verify(x509.VerifyOptions{Roots: config.RootCAs, Intermediates: poolOf(chain[1:])})
			return err
		}
	}
	return config, nil
}

// identity returns the client's certificate for mutual TLS, or none.
func (c *Config) identity(file properties) ([]tls.Certificate, error) {
	certSource, keySource := c.Cert, c.Key
	if certSource == "" {
		certSource, keySource = file.get(certKeys...), cmp.Or(c.Key, file.get(keyKeys...))
	}
	if certSource == "" && keySource == "" {
		return nil, nil
	}
	keyPassword := cmp.Or(c.KeyPassword, file.get("ssl.key.password", "ssl.keystore.password"))
	storePassword := cmp.Or(file.get("ssl.keystore.password"), keyPassword)
	var all keyring
	for _, source := range []string{keySource, certSource} {
		if source != "" {
			ring, err := readKeyring(source, storePassword, keyPassword, true)
			if err != nil {
				return nil, err
			}
			all.keys, all.certificates = append(all.keys, ring.keys...), append(all.certificates, ring.certificates...)
		}
	}
	for _, key := range all.keys {
		if chain := chainOf(key, all.certificates); chain != nil {
			return []tls.Certificate{{Certificate: chain, PrivateKey: key}}, nil
		}
	}
	return nil, errors.New("found no certificate with its private key: give both, with --tls-cert and --tls-key or in one key store")
}

// chainOf returns key's certificate and then its issuers, which stores list in any order.
func chainOf(key crypto.PrivateKey, certificates []*x509.Certificate) (chain [][]byte) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil
	}
	next := func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	}
	for i := slices.IndexFunc(certificates, next); i >= 0; i = slices.IndexFunc(certificates, next) {
		last := certificates[i]
		chain = append(chain, last.Raw)
		certificates = slices.DeleteFunc(slices.Clone(certificates), last.Equal)
		next = func(c *x509.Certificate) bool { return slices.Equal(c.RawSubject, last.RawIssuer) }
	}
	return chain
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
