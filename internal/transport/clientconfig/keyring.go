package clientconfig

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

const (
	pemStart = "-----BEGIN "
	jksMagic = "\xfe\xed\xfe\xed"
)

var errKeyPassword = errors.New("the private key cannot be read: check SHAPELOOM_TLS_KEY_PASSWORD or ssl.key.password")

// keyring is what one PEM text, PKCS12 store or JKS store holds.
type keyring struct {
	certificates []*x509.Certificate
	keys         []crypto.PrivateKey
}

// describe names a source without showing a key that was given in place of a path.
func describe(source string) string {
	if strings.Contains(source, pemStart) || base64Text.MatchString(source) {
		return "the text given"
	}
	return source
}

var base64Text = regexp.MustCompile(`^[A-Za-z0-9+/=\s]{100,}$`)

// readKeyring reads PEM text or a file. Like Java, it goes by the content and
// not by the store's declared type.
func readKeyring(source, storePassword, keyPassword string, wantKeys bool) (ring keyring, err error) {
	data := []byte(source)
	if !strings.Contains(source, pemStart) {
		data, err = os.ReadFile(source)
	}
	switch failure, unread := errors.AsType[*fs.PathError](err); {
	case unread:
		err = failure.Err
	case bytes.HasPrefix(data, []byte(jksMagic)):
		err = ring.addJKS(data, storePassword, keyPassword, wantKeys)
	case bytes.Contains(data, []byte(pemStart)):
		err = ring.addPEM(data, keyPassword, wantKeys)
	default:
		err = ring.addPKCS12(data, storePassword)
	}
	if err != nil {
		return keyring{}, fmt.Errorf("%s: %w", describe(source), err)
	}
	return ring, nil
}

func (r *keyring) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	r.certificates = append(r.certificates, certificate)
	return err
}

// armour matches PEM's boundaries, which lose their line ends in a properties file.
var armour = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)\s*`)

func (r *keyring) addPEM(data []byte, password string, wantKeys bool) error {
	data = armour.ReplaceAll(data, []byte("\n$1\n"))
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			if err := r.addCertificate(block.Bytes); err != nil {
				return err
			}
		} else if wantKeys && strings.HasSuffix(block.Type, "PRIVATE KEY") {
			key, err := parseKey(block, []byte(password))
			if err != nil {
				return errKeyPassword
			}
			r.keys = append(r.keys, key)
		}
	}
	return nil
}

//nolint:staticcheck // OpenSSL's old encryption is deprecated, but such keys are still in use.
func parseKey(block *pem.Block, password []byte) (key crypto.PrivateKey, err error) {
	der := block.Bytes
	if x509.IsEncryptedPEMBlock(block) {
		der, err = x509.DecryptPEMBlock(block, password)
		if err != nil {
			return nil, err
		}
	}
	switch block.Type {
	case "ENCRYPTED PRIVATE KEY":
		return pkcs8.ParsePKCS8PrivateKey(der, password)
	case "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(der)
	default:
		return x509.ParsePKCS8PrivateKey(der)
	}
}

func (r *keyring) addPKCS12(data []byte, password string) (err error) {
	r.certificates, err = pkcs12.DecodeTrustStore(data, password)
	if err == nil {
		return nil
	}
	key, leaf, others, err := pkcs12.DecodeChain(data, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errStorePassword
	case err != nil:
		return fmt.Errorf("not a PEM, PKCS12 or JKS file that can be read: %w", err)
	}
	r.keys, r.certificates = []crypto.PrivateKey{key}, append(others, leaf)
	return nil
}

var errStorePassword = errors.New("the store is damaged or its password is wrong: check ssl.keystore.password or ssl.truststore.password")

func (r *keyring) addJKS(data []byte, storePassword, keyPassword string, wantKeys bool) error {
	store := keystore.New(keystore.WithOrderedAliases())
	// A JKS password only guards against tampering, and Java reads a store without one.
	if err := store.Load(bytes.NewReader(data), []byte(storePassword)); err != nil && storePassword != "" {
		return errStorePassword
	}
	for _, alias := range store.Aliases() {
		chain, _ := store.GetPrivateKeyEntryCertificateChain(alias) // none for a trusted certificate
		if trusted, err := store.GetTrustedCertificateEntry(alias); err == nil {
			chain = append(chain, trusted.Certificate)
		}
		for _, certificate := range chain {
			if err := r.addCertificate(certificate.Content); err != nil {
				return err
			}
		}
		if wantKeys && store.IsPrivateKeyEntry(alias) {
			entry, err := store.GetPrivateKeyEntry(alias, []byte(keyPassword))
			if err != nil {
				return errKeyPassword
			}
			key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
			if err != nil {
				return err
			}
			r.keys = append(r.keys, key)
		}
	}
	return nil
}
