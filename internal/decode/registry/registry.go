// Package registry speaks to a Confluent Schema Registry: it finds the schema's id
// in a framed message, fetches that schema with those that it refers to, and tells
// a bad id from an outage. It does not read schemas or messages.
package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// ErrUnavailable marks a failure to ask the Schema Registry. The record is not at
// fault, and must be tried again.
var ErrUnavailable = errors.New("schema registry")

const maxImports = 1000

// Source is a schema's text, under the name by which others refer to it.
type Source struct{ Name, Text string }

// Schema is all that is needed to read the messages of one id.
type Schema struct {
	// Type is AVRO, PROTOBUF, JSON, or the name of a plug-in's.
	Type string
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

// answer is a schema as the registry sends it. That of package sr fails on a type
// that it does not know, which would pass for an outage.
type answer struct {
	Subject    string               `json:"subject"`
	Type       string               `json:"schemaType"`
	Text       *string              `json:"schema"`
	References []sr.SchemaReference `json:"references"`
}

// Schema fetches a schema. Each context numbers its schemas anew, and the subject,
// which may be empty, lets the registry pick the context. An error that is not
// ErrUnavailable is the fault of the record that has this id.
func (c *Client) Schema(ctx context.Context, id ID, subject string) (Schema, error) {
	switch {
	case c.Address == "":
		return Schema{}, errors.New("the record starts with a schema id, and there is no Schema Registry to ask: give its URL with --registry")
	case uint32(id.number) > math.MaxInt32:
		return Schema{}, errors.New("no registry has such an id: the record is not from one of Confluent's serializers")
	}
	root, err := c.byID(ctx, id, subject)
	if err != nil {
		return Schema{}, err
	}
	schema := Schema{Type: strings.ToUpper(root.Type), Text: *root.Text}
	switch schema.Type {
	case "":
		schema.Type = "AVRO"
	case "JSON":
		return schema, nil // JSON describes itself
	}
	schema.Imports, err = c.appendImports(ctx, nil, root, map[string]bool{})
	return schema, err
}

func (c *Client) byID(ctx context.Context, id ID, subject string) (answer, error) {
	if id.guid != "" {
		return c.schemaAt(ctx, "/schemas/guids/"+id.guid)
	}
	path := "/schemas/ids/" + strconv.Itoa(id.number)
	if subject != "" {
		found, err := c.schemaAt(sr.WithParams(ctx, sr.Subject(subject)), path)
		if err == nil || errors.Is(err, ErrUnavailable) {
			return found, err
		}
		// A producer may name its subjects after its records, and not its topics.
	}
	return c.schemaAt(ctx, path)
}

// appendImports appends the schemas that parent refers to, each after its own. As
// in the registry, the first reference of a name stands for all, which ends any loop.
func (c *Client) appendImports(ctx context.Context, dst []Source, parent answer, seen map[string]bool) ([]Source, error) {
	for _, reference := range parent.References {
		if seen[reference.Name] {
			continue
		}
		seen[reference.Name] = true
		if len(seen) > maxImports {
			return nil, fmt.Errorf("it refers to more than %d other schemas", maxImports)
		}
		imported, err := c.byReference(ctx, reference, parent.Subject)
		if err != nil {
			return nil, fmt.Errorf("reference %.80q: %w", reference.Name, err)
		}
		dst, err = c.appendImports(ctx, dst, imported, seen)
		if err != nil {
			return nil, err
		}
		dst = append(dst, Source{reference.Name, *imported.Text})
	}
	return dst, nil
}

func (c *Client) byReference(ctx context.Context, reference sr.SchemaReference, parent string) (answer, error) {
	subject, version := reference.Subject, strconv.Itoa(reference.Version)
	if slices.Contains([]string{"", ".", ".."}, subject) { // these would change the URL's path
		return answer{}, fmt.Errorf("%q is not a subject", subject)
	}
	if contextOf(subject) == "" {
		subject = contextOf(parent) + subject
	}
	if reference.Version == -1 {
		version = "latest"
	}
	return c.schemaAt(sr.WithParams(ctx, sr.ShowDeleted), "/subjects/"+url.PathEscape(subject)+"/versions/"+version)
}

// contextOf returns the ":.name:" that starts a subject in a named context, or "".
func contextOf(subject string) string {
	if !strings.HasPrefix(subject, ":.") {
		return ""
	}
	return subject[:strings.IndexByte(subject[1:], ':')+2]
}
