// Package registry speaks to a Confluent Schema Registry: it finds the schema's id
// in a framed message, and fetches that schema with those that it refers to. It
// does not read schemas or messages.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// ErrUnavailable marks a failure to ask the Schema Registry. The record is not at
// fault, and must be tried again.
var ErrUnavailable = errors.New("schema registry")

// Source is a schema's text, under the name by which others refer to it.
type Source struct{ Name, Text string }

// Schema is all that is needed to read the messages of one id.
type Schema struct {
	Type sr.SchemaType
	Text string
	// Imports are the schemas that it refers to, each after its own.
	Imports []Source
}

// Client asks one registry. It is not safe for concurrent use.
type Client struct {
	// Address holds URLs separated by commas, the first with any credentials.
	Address string
	client  *sr.Client
}

// Schema fetches a schema. An error that is not ErrUnavailable is the fault of the record that named it.
func (c *Client) Schema(ctx context.Context, id ID) (Schema, error) {
	schema, err := c.fetch(ctx, id)
	if err != nil || schema.Type == sr.TypeJSON {
		return Schema{Type: schema.Type}, err
	}
	imports, err := c.appendImports(ctx, nil, schema, map[sr.SchemaReference]bool{})
	return Schema{schema.Type, schema.Schema, imports}, err
}

func (c *Client) fetch(ctx context.Context, id ID) (schema sr.Schema, err error) {
	if c.client == nil {
		if c.client, err = newRegistryClient(c.Address); err != nil {
			return schema, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	if id.guid == "" {
		schema, err = c.client.SchemaByID(ctx, id.number)
	} else {
		var found sr.SubjectSchema
		found, err = c.client.SchemaByGUID(ctx, id.guid)
		schema = found.Schema
	}
	if err == nil && schema.Schema == "" {
		err = errors.New("its answer holds no schema")
	}
	return schema, registryError(err)
}

// appendImports appends the schemas that schema refers to, each after its own.
func (c *Client) appendImports(ctx context.Context, dst []Source, schema sr.Schema, seen map[sr.SchemaReference]bool) ([]Source, error) {
	for _, reference := range schema.References {
		if seen[reference] {
			continue
		}
		seen[reference] = true
		imported, err := c.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return nil, registryError(err)
		}
		if dst, err = c.appendImports(ctx, dst, imported.Schema, seen); err != nil {
			return nil, err
		}
		dst = append(dst, Source{reference.Name, imported.Schema.Schema})
	}
	return dst, nil
}

// registryError blames the record only when the registry itself says that it has
// no such schema. It leaves out the body of an answer, which may repeat the request.
func registryError(err error) error {
	var response *sr.ResponseError
	switch {
	case err == nil:
		return nil
	case !errors.As(err, &response):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case response.StatusCode == http.StatusNotFound && response.ErrorCode >= 40401 && response.ErrorCode <= 40403:
		return errors.New("the registry has no such schema, or lacks one that it refers to")
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w: %s refused the credentials (status %d): give them as https://USER:PASSWORD@HOST",
			ErrUnavailable, response.URL, response.StatusCode)
	default:
		return fmt.Errorf("%w: %s answered with status %d", ErrUnavailable, response.URL, response.StatusCode)
	}
}

// CutCredentials splits a registry's address into its URLs and its USER:PASSWORD.
// It does so before anything parses them: errors quote URLs, and secrets often hold a slash.
func CutCredentials(address string) (urls, credentials string, err error) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 {
		return address, "", nil
	}
	scheme, credentials, ok := strings.Cut(address[:at], "://")
	if !ok || strings.Contains(credentials, "://") {
		return "", "", errors.New("give credentials once, as https://USER:PASSWORD@HOST,https://OTHERHOST")
	}
	return scheme + "://" + address[at+1:], credentials, nil
}

// newRegistryClient takes URLs separated by commas.
func newRegistryClient(address string) (*sr.Client, error) {
	if address == "" {
		return nil, errors.New("the records need one: give its URL with --registry")
	}
	address, credentials, err := CutCredentials(address)
	if err != nil {
		return nil, err
	}
	var options []sr.ClientOpt
	if user, password, _ := strings.Cut(credentials, ":"); credentials != "" {
		options = append(options, sr.BasicAuth(unescaped(user), unescaped(password)))
	}
	urls := strings.Split(address, ",")
	for i := range urls {
		urls[i] = strings.TrimRight(strings.TrimSpace(urls[i]), "/")
	}
	return sr.NewClient(append(options, sr.URLs(urls...))...)
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
