package input

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

// bracket is what stands before or after the objects of an array or a collection.
// The functions that read one report false if they need more text to tell.
type bracket struct {
	// length is 0 if the text is no such thing.
	length int
	crs    jsontext.Value
}

func openArray([]byte, bool) (bracket, bool) { return bracket{length: 1}, true }

func closeArray(text []byte, atEOF bool) (bracket, bool) {
	after := bytes.TrimLeft(text[1:], jsonSpace)
	if len(after) == 0 || after[0] == '[' || after[0] == '{' {
		return bracket{length: 1}, len(after) > 0 || atEOF
	}
	return bracket{}, true
}

func lenientDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// openCollection reads an object's members up to the bracket of its features.
func openCollection(text []byte, atEOF bool) (b bracket, known bool) {
	d := lenientDecoder(bytes.NewBuffer(text))
	typed := false
	_, err := d.ReadToken()
	for err == nil {
		var name jsontext.Token
		if name, err = d.ReadToken(); err != nil || name.Kind() == '}' {
			break
		}
		member := name.String()
		if member == "features" && d.PeekKind() == '[' {
			after := bytes.TrimLeft(text[d.InputOffset():], jsonSpace+":")[1:]
			first := bytes.TrimLeft(after, jsonSpace)
			if typed || bytes.HasPrefix(first, []byte{'{'}) {
				b.length = len(text) - len(after)
			}
			return b, b.length > 0 || len(first) > 0
		}
		var value jsontext.Value
		value, err = d.ReadValue()
		if member == "crs" {
			b.crs = value.Clone()
		} else if member == "type" && err == nil {
			if typed = strings.EqualFold(string(value), `"FeatureCollection"`); !typed {
				break
			}
		}
	}
	return bracket{}, atEOF || !errors.Is(err, io.ErrUnexpectedEOF)
}

// closeCollection reads from the bracket that ends the features to the collection's end.
func closeCollection(text []byte, atEOF bool) (bracket, bool) {
	const opening = `{"features":[`
	d := lenientDecoder(io.MultiReader(strings.NewReader(opening), bytes.NewReader(text)))
	var members struct {
		CRS jsontext.Value `json:"crs"`
	}
	if err := json.UnmarshalDecode(d, &members); err != nil {
		return bracket{}, atEOF || !errors.Is(err, io.ErrUnexpectedEOF)
	}
	return bracket{int(d.InputOffset()) - len(opening), members.CRS}, true
}

// settleCRS takes a collection's CRS as it opens. As it closes, it checks that a CRS
// declared there, as GeoServer does, is the one that the features were sent with.
func (o *objects) settleCRS(b bracket, opening bool) error {
	if opening && b.crs == nil && o.onDisk && o.records == nil {
		b.crs = trailingCRS(o.path)
	}
	declared, err := decode.ParseCRSMember(b.crs)
	if err != nil && o.input.Format.CRS == schemas.Undeclared {
		return fmt.Errorf("%w; name the system with --crs", err)
	}
	if declared == schemas.Planar {
		declared = cmp.Or(o.input.Format.CRS, declared)
	}
	if opening {
		o.format.Name, o.format.CRS = "geojson", cmp.Or(declared, o.input.Format.CRS)
		return o.openStream()
	}
	if declared != schemas.Undeclared && declared != cmp.Or(o.format.CRS, schemas.LonLat) {
		return fmt.Errorf("the collection declares %s after its features, which were read as %s: give --crs %[1]s",
			declared, cmp.Or(o.format.CRS, schemas.LonLat))
	}
	return nil
}

// trailingCRS looks for a crs member at the end of a file. It may miss one.
func trailingCRS(path string) jsontext.Value {
	r, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer r.Close()
	const tailBytes = 2048
	_, _ = r.Seek(-tailBytes, io.SeekEnd) // a shorter file is read from its start
	tail, _ := io.ReadAll(io.LimitReader(r, tailBytes))
	for i := bytes.LastIndex(tail, []byte(`"crs"`)); i >= 0; i-- {
		if tail[i] != ']' {
			continue
		}
		if b, _ := closeCollection(tail[i:], true); b.crs != nil && isBlank(tail[i+b.length:]) {
			return b.crs
		}
	}
	return nil
}

// jsonFormat tells GeoJSON from plain JSON by a file's first object or, if that is
// damaged, by the text around it.
func jsonFormat(object, window []byte, asked schemas.Format) string {
	var members struct {
		Type        jsontext.Value `json:"type"`
		Geometry    jsontext.Value `json:"geometry"`
		Properties  jsontext.Value `json:"properties"`
		Coordinates jsontext.Value `json:"coordinates"`
		Geometries  jsontext.Value `json:"geometries"`
	}
	err := json.Unmarshal(object, &members)
	kind := bytes.Trim(members.Type, `"`)
	switch {
	case geofield.Named(asked):
		return "json"
	case err != nil && bytes.Contains(window, []byte(`"Feature"`)),
		members.Type != nil && members.Geometry != nil && members.Properties.Kind() == '{',
		bytes.EqualFold(kind, []byte("Feature")), bytes.EqualFold(kind, []byte("FeatureCollection")),
		geometry.IsGeoJSONType(kind) && len(members.Coordinates)+len(members.Geometries) > 0:
		return "geojson"
	default:
		return "json"
	}
}
