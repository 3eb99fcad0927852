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
	"github.com/shapeloom/shapeloom/schemas"
)

// bracket is what stands before or after the objects of an array or a collection.
// The functions that read one report false if they need more text to tell.
type bracket struct {
	// length is 0 if the text is no such thing.
	length int
	crs    jsontext.Value
	// depth is how many objects enclose the one that holds the array.
	depth int
}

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
	return openMember(text, atEOF, "features", false)
}

// openMember reads an object up to the bracket of the array at a dotted path. Unless
// the user asked for that array, the object must look like a FeatureCollection.
func openMember(text []byte, atEOF bool, path string, asked bool) (b bracket, known bool) {
	d := lenientDecoder(bytes.NewBuffer(text))
	sure := asked
	_, err := d.ReadToken()
	for err == nil {
		var name jsontext.Token
		name, err = d.ReadToken()
		if err != nil || name.Kind() == '}' {
			break
		}
		member := name.String()
		if member == path && d.PeekKind() == '[' {
			after := bytes.TrimLeft(text[d.InputOffset():], jsonSpace+":")[1:]
			first := bytes.TrimLeft(after, jsonSpace)
			if sure || bytes.HasPrefix(first, []byte{'{'}) {
				b.length = len(text) - len(after)
			}
			return b, b.length > 0 || len(first) > 0
		}
		if inner, ok := strings.CutPrefix(path, member+"."); ok && d.PeekKind() == '{' {
			path, b = inner, bracket{depth: b.depth + 1}
			_, err = d.ReadToken()
			continue
		}
		var value jsontext.Value
		value, err = d.ReadValue()
		if member == "crs" {
			b.crs = value.Clone()
		} else if member == "type" && err == nil && !asked {
			sure = strings.EqualFold(string(value), `"FeatureCollection"`)
			if !sure {
				break
			}
		}
	}
	return bracket{}, atEOF || !errors.Is(err, io.ErrUnexpectedEOF)
}

// closeMember reads from the bracket that ends such an array to the outermost object's end.
func closeMember(text []byte, atEOF bool, depth int) (b bracket, known bool) {
	for level := range depth + 1 {
		opening := `{"":0`
		if level == 0 {
			opening = `{"":[`
		}
		d := lenientDecoder(io.MultiReader(strings.NewReader(opening), bytes.NewReader(text[b.length:])))
		var members struct {
			CRS jsontext.Value `json:"crs"`
		}
		if err := json.UnmarshalDecode(d, &members); err != nil {
			return bracket{}, atEOF || !errors.Is(err, io.ErrUnexpectedEOF)
		}
		if level == 0 {
			b.crs = members.CRS
		}
		b.length += int(d.InputOffset()) - len(opening)
	}
	return b, true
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
		o.format.CRS, o.records = cmp.Or(declared, o.input.Format.CRS), nil
		return nil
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
		if b, _ := closeMember(tail[i:], true, 0); b.crs != nil && isBlank(tail[i+b.length:]) {
			return b.crs
		}
	}
	return nil
}
