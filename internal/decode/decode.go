// Package decode turns a source record into shapes, in every format that
// shapeloom reads. A format's reader makes fields of a message (package field), and
// the locator finds the geometry among them. Packages registry, avro, protobuf and
// logical serve the formats that have schemas. It knows nothing of files, cells or
// Kafka clients.
package decode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode/packed"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// Sink takes what a record holds, in order. Its arguments are valid only during
// the call. An error from it ends the record.
type Sink interface {
	// Shape may return a *RefusalError, which is no error: the shape's input then comes to Reject.
	Shape(*schemas.Shape) error
	Reject(schemas.Reject) error
}

// RefusalError is why a Sink does not take a shape.
type RefusalError struct{ Why error }

func (r *RefusalError) Error() string { return r.Why.Error() }

// offer hands sink a shape, unless why already says that it could not be read. It
// returns why its input must be rejected, if it must, or else the sink's error.
func offer(sink Sink, shape *schemas.Shape, why error) (rejected, err error) {
	if why != nil {
		return why, nil
	}
	err = sink.Shape(shape)
	if err == nil {
		return nil, nil
	}
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return refusal.Why, nil
	}
	return nil, err
}

// Options are what some formats need beside a schemas.Format.
type Options struct {
	// Registry is the Schema Registry's URL, with credentials if it needs them.
	Registry string
	// Topic is the one that the records are from. It tells the registry which context their schemas are in.
	Topic string

	// codecs is shared by a Decoder's readers.
	codecs *codecs
}

// reader reads records of one format. Bad input goes to the sink as a reject; an
// error is the sink's, or a fault that a later try may not meet.
type reader interface {
	read(ctx context.Context, record *schemas.Record, sink Sink) error
}

type newReader func(schemas.Format, Options) (reader, error)

// Formats returns the names that a user may give a schemas.Format.
func Formats() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(messageFormats)), maps.Keys(fileFormats))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name == packed.Format })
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
	plain   opened
	// planarEdges is the index's choice, which holds whatever a header says.
	planarEdges bool
	// The reader for the last format header seen: a file's records come in runs.
	header    []byte
	described opened
	sink      recordSink
}

type opened struct {
	reader
	crs     schemas.CRS
	folders []schemas.Attribute
}

// New returns a Decoder that reads format, unless a record's header names another.
func New(format schemas.Format, options Options) (*Decoder, error) {
	options.codecs = newCodecs(options)
	plain, err := open(format, options)
	if err != nil {
		return nil, err
	}
	return &Decoder{options: options, plain: opened{reader: plain, crs: format.CRS}, planarEdges: format.PlanarEdges}, nil
}

// Decode hands the shapes and rejects of one record to sink. An error is the
// sink's, or a fault that is not the record's, such as a registry that is down.
func (d *Decoder) Decode(ctx context.Context, record *schemas.Record, sink Sink) error {
	d.sink = recordSink{Sink: sink, record: record}
	err := d.read(ctx, record)
	d.sink = recordSink{}
	return err
}

func (d *Decoder) read(ctx context.Context, record *schemas.Record) error {
	format, err := d.formatOf(record)
	switch {
	case err != nil:
		return rejectRecord(record, &d.sink, fmt.Errorf("header %s: %w", FormatHeader, err))
	case len(record.Header(PlaceHeader)) > maxPlaceBytes:
		return rejectRecord(record, &d.sink, fmt.Errorf("header %s: it is longer than %d bytes", PlaceHeader, maxPlaceBytes))
	case len(record.Value) > MaxRecordBytes:
		return rejectRecord(record, &d.sink, fmt.Errorf("the record is larger than %d MiB: split it", MaxRecordBytes>>20))
	}
	d.sink.crs, d.sink.folders = format.crs, format.folders
	return format.read(ctx, record, &d.sink)
}

func (d *Decoder) formatOf(record *schemas.Record) (opened, error) {
	header := record.Header(FormatHeader)
	if header == nil {
		return d.plain, nil
	}
	if d.described.reader == nil || !bytes.Equal(header, d.header) {
		format, err := parseHeader(header)
		if err != nil {
			return opened{}, err
		}
		format.PlanarEdges = d.planarEdges
		described, err := open(format.Format, d.options)
		if err != nil {
			return opened{}, err
		}
		d.header, d.described = append(d.header[:0], header...), opened{reader: described, crs: format.CRS}
		for _, f := range format.Folders {
			d.described.folders = append(d.described.folders, schemas.Attribute{Name: f.Name, Value: typing.Infer([]byte(f.Text))})
		}
	}
	return d.described, nil
}

// recordSink is the Sink of one record. It gives the format's CRS to shapes that
// name no system, and adds the folders' columns.
type recordSink struct {
	Sink
	record  *schemas.Record
	crs     schemas.CRS
	folders []schemas.Attribute
	// current is where the last shape offered starts.
	current shapeStart
}

func (s *recordSink) Shape(shape *schemas.Shape) error {
	if shape.CRS == schemas.Undeclared || shape.CRS == schemas.Planar {
		shape.CRS = cmp.Or(s.crs, shape.CRS)
	}
	for _, folder := range s.folders {
		if !slices.ContainsFunc(shape.Attributes, func(a schemas.Attribute) bool { return a.Name == folder.Name }) {
			shape.Attributes = append(shape.Attributes, folder)
		}
	}
	return s.Sink.Shape(shape)
}

// Reject makes the place and the reason fit to store and to report. Either may quote the record.
func (s *recordSink) Reject(r schemas.Reject) error {
	r.Place, r.Reason = tidy(r.Place), tidy(r.Reason)
	return s.Sink.Reject(r)
}

func tidy(text string) string {
	if len(text) > maxPlaceBytes {
		text = text[:maxPlaceBytes] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func rejectRecord(record *schemas.Record, sink Sink, why error) error {
	return new(places).reject(record, 0, len(record.Value), sink, why)
}
