package clientconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	mechanisms   = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"
	tokenURLKey  = "sasl.oauthbearer.token.endpoint.url"
	tokenTimeout = 10 * time.Second
)

func (c *Config) mechanism(file properties) (sasl.Mechanism, error) {
	name := strings.ToUpper(cmp.Or(c.Mechanism, file.get("sasl.mechanism", "sasl.mechanisms")))
	endpoint := cmp.Or(c.TokenURL, file.get(tokenURLKey, jaasPrefix+"oauth.token.endpoint.uri"))
	if name == "AWS_MSK_IAM" {
		return mskIAM(file)
	}
	if name == "OAUTHBEARER" || name == "" && endpoint != "" {
		return c.bearer(file, endpoint)
	}
	user := cmp.Or(c.Username, file.get("sasl.username", jaasPrefix+"username"))
	password := cmp.Or(c.Password, file.get("sasl.password", jaasPrefix+"password"))
	credentials := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(file.get(jaasPrefix+"tokenauth"), "true")}
	var mechanism sasl.Mechanism
	switch name {
	case "PLAIN":
		mechanism = plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		mechanism = credentials.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		mechanism = credentials.AsSha512Mechanism()
	default:
		return nil, errors.New("set --sasl-mechanism, or sasl.mechanism in the client properties, to " + mechanisms + "; no other is supported")
	}
	if user == "" || password == "" {
		return nil, fmt.Errorf("SASL %s needs a user and a password: give --sasl-username and SHAPELOOM_SASL_PASSWORD, "+
			"or sasl.jaas.config or sasl.username and sasl.password in the client properties", name)
	}
	return mechanism, nil
}

func (c *Config) bearer(file properties, endpoint string) (sasl.Mechanism, error) {
	var token func() (string, error)
	switch address, err := url.Parse(endpoint); {
	case err != nil, address.Scheme != "file" && address.Scheme != "https" && address.Scheme != "http":
		return nil, errors.New("SASL OAUTHBEARER needs --oauth-token-url, or " + tokenURLKey +
			" in the client properties: the https: URL of a token endpoint or the file: URL of a token")
	case address.Scheme == "file":
		// It is read for each login, since whoever wrote it renews it.
		token = func() (string, error) {
			text, err := os.ReadFile(cmp.Or(address.Path, address.Opaque))
			return strings.TrimSpace(string(text)), err
		}
	default:
		token, err = c.clientCredentials(file, address)
		if err != nil {
			return nil, err
		}
	}
	extensions := bearerExtensions(file)
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		value, err := token()
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("getting an OAuth token: %w", err)
		}
		return oauth.Auth{Token: value, Extensions: extensions}, nil
	}), nil
}

// clientCredentials returns a function that fetches a token and keeps it until it expires.
func (c *Config) clientCredentials(file properties, endpoint *url.URL) (func() (string, error), error) {
	const key = "sasl.oauthbearer."
	grant := clientcredentials.Config{
		TokenURL: endpoint.String(),
		ClientID: cmp.Or(c.Username, file.get(
			key+"client.id", key+"client.credentials.client.id", jaasPrefix+"clientId", jaasPrefix+"oauth.client.id")),
		ClientSecret: cmp.Or(c.Password, file.get(
			key+"client.secret", key+"client.credentials.client.secret", jaasPrefix+"clientSecret", jaasPrefix+"oauth.client.secret")),
		Scopes: strings.Fields(cmp.Or(c.Scope, file.get(key+"scope", jaasPrefix+"scope", jaasPrefix+"oauth.scope"))),
	}
	if grant.ClientID == "" || grant.ClientSecret == "" {
		return nil, errors.New("the OAuth token endpoint needs a client id and secret: " +
			"give --sasl-username and SHAPELOOM_SASL_PASSWORD, or set them in the client properties")
	}
	source := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout}))
	return func() (string, error) {
		token, err := source.Token()
		// A reply may echo the request, and a URL may hold a key.
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			return "", fmt.Errorf("%s answered %s: check the client id, secret and scope", endpoint.Host, refusal.Response.Status)
		}
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return "", fmt.Errorf("%s: %w", endpoint.Host, failure.Err)
		}
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}, nil
}

func bearerExtensions(file properties) map[string]string {
	extensions := map[string]string{}
	for key, value := range file {
		if name, ok := strings.CutPrefix(key, jaasPrefix+"extension_"); ok {
			extensions[name] = value
		}
	}
	for pair := range strings.SplitSeq(file.get("sasl.oauthbearer.extensions"), ",") {
		if name, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			extensions[name] = value
		}
	}
	return extensions
}
