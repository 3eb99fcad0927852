package export

import (
	"bytes"
	"encoding/json/jsontext"
	"io"
	"strings"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	// wktColumn is the name under which GDAL and QGIS find a geometry unasked.
	wktColumn = "WKT"
	crsColumn = "_crs"
)

type csvEncoder struct {
	*aligner
	crs     []byte // the field that ends each row, with its comma
	scratch []byte
}

func newCSV(w io.Writer, t Table) Writer {
	head := []byte(wktColumn)
	for _, name := range t.names(wktColumn, crsColumn, typing.ExtraColumn) {
		head = appendText(append(head, ','), []byte(name))
	}
	if t.Unlisted {
		head = append(head, ","+typing.ExtraColumn...)
	}
	var crs []byte
	if t.CRS != schemas.LonLat {
		head, crs = append(head, ","+crsColumn...), appendText([]byte{','}, []byte(t.CRS))
	}
	return &text{w: w, head: append(head, '\n'), newEncoder: func() Encoder {
		return &csvEncoder{aligner: newAligner(t), crs: crs}
	}}
}

func (e *csvEncoder) Append(chunk []byte, row *schemas.Row, distance float64) (_ []byte, err error) {
	// The quotes keep a lone null geometry from being a blank line.
	chunk = append(chunk, '"')
	if row.Geometry != nil {
		chunk, err = geometry.ToWKT(chunk, row.Geometry)
		if err != nil {
			return nil, err
		}
	}
	chunk = append(chunk, '"')
	for _, v := range e.alignText(row, distance) {
		chunk = e.appendValue(append(chunk, ','), v)
	}
	if e.Unlisted {
		chunk = append(chunk, ',')
		if len(e.unlisted) > 0 {
			chunk = appendText(chunk, objectOf(e.unlisted))
		}
	}
	return append(append(chunk, e.crs...), '\n'), nil
}

func (e *csvEncoder) appendValue(dst []byte, v schemas.Value) []byte {
	switch v.Kind() {
	case schemas.Text:
		return appendText(dst, v.Data())
	case schemas.Bytes:
		e.scratch = v.AppendText(e.scratch[:0])
		return appendText(dst, e.scratch)
	case schemas.JSON:
		switch raw := v.Data(); raw[0] {
		case '"':
			e.scratch, _ = jsontext.AppendUnquote(e.scratch[:0], raw) // the value is valid JSON
			return appendText(dst, e.scratch)
		case '[', '{':
			return appendText(dst, raw)
		}
	}
	return v.AppendText(dst)
}

// appendText appends text as one field. If a spreadsheet would take it for a
// formula, an apostrophe goes first.
func appendText(dst, text []byte) []byte {
	start := bytes.TrimLeft(text, " ")
	formula := len(start) > 0 && strings.IndexByte("=+-@\t\r\n", start[0]) >= 0
	// Spreadsheets may end a field at semicolons and tabs too.
	if len(text) > 0 && !formula && !bytes.ContainsAny(text, "\",\r\n;\t") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if formula {
		dst = append(dst, '\'')
	}
	for _, c := range text {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
