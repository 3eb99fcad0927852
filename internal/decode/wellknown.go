package decode

import (
	"bytes"
	"context"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// wellKnownReader reads a record that is one geometry, or text with one on each line.
type wellKnownReader struct {
	binary bool
	shape  schemas.Shape
	srids  srids
}

func newWKTReader(schemas.Format, Options) (reader, error) { return &wellKnownReader{}, nil }

func newWKBReader(schemas.Format, Options) (reader, error) {
	return &wellKnownReader{binary: true}, nil
}

func (r *wellKnownReader) read(_ context.Context, record *schemas.Record, sink Sink) error {
	transcode, raw := geometry.AppendText, r.binary && len(record.Value) > 0 && record.Value[0] <= 1
	if raw {
		transcode = geometry.AppendWKB
	}
	err := r.parse(transcode, record.Value)
	if err == nil {
		return deliver(record, sink, &r.shape, nil)
	}
	// A message is lines only if it starts with one: it may be one geometry spread over several.
	first, _, _ := bytes.Cut(record.Value, []byte{'\n'})
	if raw || !fromFile(record) && r.parse(transcode, first) != nil {
		return rejectRecord(record, sink, err)
	}
	return r.readLines(record, sink)
}

func (r *wellKnownReader) readLines(record *schemas.Record, sink Sink) (err error) {
	var places places
	start := 0
	for line := range bytes.Lines(record.Value) {
		if text := bytes.TrimRight(line, "\r\n"); len(bytes.TrimSpace(text)) > 0 {
			err = places.deliver(record, start, start+len(text), sink, &r.shape, r.parse(geometry.AppendText, text))
		}
		start += len(line)
		if err != nil {
			break
		}
	}
	return err
}

func (r *wellKnownReader) parse(transcode func(dst, src []byte) ([]byte, int, error), src []byte) error {
	wkb, srid, err := transcode(reserve(r.shape.Geometry, src, ','), bytes.TrimPrefix(src, byteOrderMark))
	r.shape = schemas.Shape{Geometry: wkb, CRS: r.srids.crs(srid)}
	return err
}

// srids remembers the last SRID's name, which spares a string for each shape.
type srids struct {
	last int
	name schemas.CRS
}

func (s *srids) crs(srid int) schemas.CRS {
	if srid <= 0 {
		return schemas.Undeclared
	}
	if srid != s.last {
		s.last, s.name = srid, crs.FromSRID(srid)
	}
	return s.name
}
