// Package crs names coordinate reference systems and describes them as PROJJSON.
// It never transforms a coordinate, and needs no PROJ at run time.
// CREDITS.md has the origin of its table.
package crs

import (
	"archive/zip"
	"bytes"
	_ "embed" // for the table
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/shapeloom/shapeloom/schemas"
)

//go:generate python3 testdata/generate.py systems.zip
//go:embed systems.zip
var systemsZip string

var systems = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(strings.NewReader(systemsZip), int64(len(systemsZip)))
})

// codePattern matches 5070, EPSG:5070, and the same as an OGC URN or URL.
var codePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:URN:OGC:DEF:CRS:|HTTPS?://WWW\.OPENGIS\.NET/DEF/CRS/)?(?:(\w+)(?:[:/][\d.]*)?[:/])?(\w+)$`)
})

// Parse reads an authority code such as EPSG:5070, PROJJSON, WKT that states its code,
// or "none" for coordinates in an unknown system. Empty text is Undeclared.
func Parse(text string) (schemas.CRS, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return schemas.Undeclared, nil
	case strings.EqualFold(text, string(schemas.Planar)):
		return schemas.Planar, nil
	case text[0] == '{':
		if c := FromPROJJSON([]byte(text)); c != schemas.Planar {
			return c, nil
		}
	case IsWKT(text):
		if c, ok := fromWKT(text); ok {
			return c, nil
		}
		return "", fmt.Errorf("the CRS %.60q is WKT that states no known code: give an EPSG or ESRI code, or PROJJSON", text)
	default:
		if match := codePattern().FindStringSubmatch(strings.ToUpper(text)); match != nil {
			if c, ok := named(match[1], match[2]); ok {
				return c, nil
			}
		}
	}
	return "", fmt.Errorf("unknown CRS %.60q: give an EPSG or ESRI code such as EPSG:5070, PROJJSON, or none", text)
}

// named returns the system with that code, if the table has it.
func named(authority, code string) (schemas.CRS, bool) {
	if code == "CRS84" || code == "4326" && (authority == "EPSG" || authority == "") {
		return schemas.LonLat, true
	}
	if authority == "" {
		authority = "EPSG"
	}
	return schemas.CRS(authority + ":" + code), lookUp(authority, code) != nil
}

// lookUp inflates only the hundred systems around code.
func lookUp(authority, code string) []byte {
	table, err := systems()
	if err != nil || len(code) < 2 {
		return nil
	}
	lines, err := fs.ReadFile(table, authority+"/"+code[:len(code)-2])
	if err != nil {
		return nil
	}
	for line := range bytes.Lines(lines) {
		if text, ok := bytes.CutPrefix(line, []byte(code+"\t")); ok {
			return bytes.Clone(bytes.TrimSpace(text))
		}
	}
	return nil
}

// PROJJSON describes c. Planar and Undeclared give null, which is how GeoParquet
// says that a system is unknown.
func PROJJSON(c schemas.CRS) ([]byte, error) {
	switch {
	case c == schemas.Planar, c == schemas.Undeclared:
		return []byte("null"), nil
	case c[0] == '{' && jsontext.Value(c).IsValid():
		return []byte(c), nil
	}
	authority, code, _ := strings.Cut(string(c), ":")
	if text := lookUp(authority, code); text != nil {
		return text, nil
	}
	return nil, fmt.Errorf("unknown CRS %.60q", c)
}

// system is the part of PROJJSON that this package reads.
type system struct {
	Type       string       `json:"type"`
	ID         identifier   `json:"id"`
	IDs        []identifier `json:"ids"`
	Source     *system      `json:"source_crs"`
	Components []system     `json:"components"`
	Axes       struct {
		Axis []struct {
			Unit jsontext.Value `json:"unit"`
		} `json:"axis"`
	} `json:"coordinate_system"`
}

type identifier struct {
	Authority string         `json:"authority"`
	Code      jsontext.Value `json:"code"` // a number or a string
}

// FromPROJJSON names a system by its code if the table has it, and else by the
// PROJJSON itself. No text is Undeclared; null, or what is not PROJJSON, is Planar.
func FromPROJJSON(text []byte) schemas.CRS {
	if len(text) == 0 {
		return schemas.Undeclared
	}
	var s system
	if json.Unmarshal(text, &s) != nil || !strings.HasSuffix(s.Type, "CRS") {
		return schemas.Planar
	}
	for _, id := range append(s.IDs, s.ID) {
		if c, ok := named(id.Authority, strings.Trim(string(id.Code), `"`)); ok {
			return c
		}
	}
	compact := jsontext.Value(text).Clone()
	_ = compact.Compact() // it has just been parsed
	return schemas.CRS(compact)
}

// Name returns what to call c in a message: its code, or else the name in its description.
func Name(c schemas.CRS) string {
	var described struct {
		Name string `json:"name"`
	}
	if strings.HasPrefix(string(c), "{") && json.Unmarshal([]byte(c), &described) == nil && described.Name != "" {
		return fmt.Sprintf("%.60q", described.Name)
	}
	return fmt.Sprintf("%.40s", c)
}

// Geographic reports whether c's coordinates are degrees of longitude and latitude.
// It reads c's description, so call it once for a system and not for each shape.
func Geographic(c schemas.CRS) bool {
	if c == schemas.LonLat {
		return true
	}
	var s system
	text, err := PROJJSON(c)
	return err == nil && json.Unmarshal(text, &s) == nil && s.geographic()
}

func (s *system) geographic() bool {
	switch {
	case s.Source != nil:
		return s.Source.geographic()
	case len(s.Components) > 0:
		return s.Components[0].geographic()
	default:
		return len(s.Axes.Axis) > 0 && bytes.Contains(bytes.ToLower(s.Axes.Axis[0].Unit), []byte(`"degree`))
	}
}
