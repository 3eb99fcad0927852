package dataset

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// unpack hands a real set's CSV to use.
func (s Set) unpack(use func(io.Reader) error) error {
	f, err := os.Open(s.source)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := gzip.NewReader(f)
	if err != nil {
		return err
	}
	return use(text)
}

func (s Set) read(visit Visitor) error {
	return s.unpack(func(text io.Reader) error {
		rows := csv.NewReader(text)
		header, err := rows.Read()
		for err == nil {
			var row []string
			row, err = rows.Read()
			if err == nil {
				err = s.visitRow(func(name string) string { return row[slices.Index(header, name)] }, visit)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return fmt.Errorf("%s: %w", s.source, err)
	})
}

func (s Set) visitRow(field func(name string) string, visit Visitor) error {
	var wkt string
	if s.X != "" {
		wkt = "POINT (" + field(s.X) + " " + field(s.Y) + ")"
	} else {
		wkt = field("wkt")
	}
	wkb, _, err := geometry.AppendWKT(nil, []byte(wkt))
	if err != nil {
		return err
	}
	values := make([]schemas.Value, len(s.Columns))
	for i, c := range s.Columns {
		if text := []byte(field(c.Name)); c.Kind != schemas.Text {
			values[i] = typing.InferNumber(text)
		} else if len(text) > 0 {
			values[i] = schemas.TextValue(text)
		}
	}
	return visit(wkb, values)
}
