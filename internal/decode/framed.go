package decode

import (
	"context"
	"errors"
	"fmt"

	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/schemas"
)

// framedReader reads Avro and Protobuf in Confluent's framing.
type framedReader struct {
	codecs  *codecs
	locator locator
}

func newFramedReader(format schemas.Format, options Options) (reader, error) {
	if options.Registry == "" {
		return nil, fmt.Errorf("the format %s needs a Schema Registry: give its URL with --registry", format.Name)
	}
	locator, err := newLocator(format)
	return &framedReader{options.codecs, locator}, err
}

func (r *framedReader) read(ctx context.Context, record *schemas.Record, sink Sink) error {
	r.codecs.arena.Reset()
	fields, err := r.codecs.decode(ctx, r.codecs.value(record))
	var shape *schemas.Shape
	if err == nil {
		shape, err = r.locator.shapeOf(fields)
	}
	return deliver(record, sink, shape, err)
}

// deliver hands over a record's one shape, or rejects the record if err is its fault.
func deliver(record *schemas.Record, sink Sink, shape *schemas.Shape, err error) error {
	if errors.Is(err, registry.ErrUnavailable) {
		return err
	}
	why, err := offer(sink, shape, err)
	if why != nil {
		return rejectRecord(record, sink, why)
	}
	return err
}
