// Package decode turns a source record into shapes, in every format that
// shapeloom reads. It knows nothing of files, cells or Kafka clients.
package decode

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/shapeloom/shapeloom/schemas"
)

// Sink takes what a record holds, in order. Its arguments are valid only during
// the call. An error from it ends the record.
type Sink interface {
	Shape(*schemas.Shape) error
	Reject(schemas.Reject) error
}

// Options are what some formats need beside a schemas.Format.
type Options struct {
	// Registry is the Schema Registry's URL, with credentials if it needs them.
	Registry string
}

// reader reads records of one format. Bad input goes to the sink as a reject; an
// error is the sink's, or a fault that a later try may not meet.
type reader interface {
	read(ctx context.Context, record *schemas.Record, sink Sink) error
}

type newReader func(schemas.Format, Options) (reader, error)

// Formats returns the names that a schemas.Format may have.
func Formats() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(messageFormats)), maps.Keys(fileFormats))
	slices.Sort(names)
	return names
}

func open(format schemas.Format, options Options) (reader, error) {
	if format.Name == "" {
		format.Name = "geojson"
	}
	if create, ok := messageFormats[format.Name]; ok {
		return create(format, options)
	}
	if create, ok := fileFormats[format.Name]; ok {
		return create(format, options)
	}
	return nil, fmt.Errorf("unknown format %q: choose one of %s", format.Name, strings.Join(Formats(), ", "))
}

// Decoder reads records one after another. It is not safe for concurrent use.
type Decoder struct {
	options Options
	plain   reader
	// The reader for the last format header seen: a file's records come in runs.
	header    []byte
	described reader
}

// New returns a Decoder that reads format, unless a record's header names another.
func New(format schemas.Format, options Options) (*Decoder, error) {
	plain, err := open(format, options)
	return &Decoder{options: options, plain: plain}, err
}

// Decode hands the shapes and rejects of one record to sink. An error is the
// sink's, or a fault that is not the record's, such as a registry that is down.
func (d *Decoder) Decode(ctx context.Context, record *schemas.Record, sink Sink) error {
	header := record.Header(schemas.FormatHeader)
	if header == nil {
		return d.plain.read(ctx, record, sink)
	}
	if d.described == nil || !bytes.Equal(header, d.header) {
		var format schemas.Format
		err := json.Unmarshal(header, &format)
		if err == nil {
			d.described, err = open(format, d.options)
		}
		if err != nil {
			d.described = nil
			return sink.Reject(schemas.Reject{Reason: fmt.Sprintf("header %s: %v", schemas.FormatHeader, err), Data: record.Value})
		}
		d.header = append(d.header[:0], header...)
	}
	return d.described.read(ctx, record, sink)
}
