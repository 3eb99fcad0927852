package crs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestParse(t *testing.T) {
	const custom = `{"type":"ProjectedCRS","name":"mine"}`
	for want, spellings := range map[schemas.CRS][]string{
		schemas.Undeclared: {""},
		schemas.Planar:     {"none", "NONE"},
		schemas.LonLat:     {"EPSG:4326", "4326", "CRS84", "OGC:CRS84", "urn:ogc:def:crs:OGC:1.3:CRS84", `GEOGCRS["WGS 84",ID["OGC","CRS84"]]`},
		"EPSG:5070": {
			"epsg:5070", "5070", "urn:ogc:def:crs:EPSG::5070", "http://www.opengis.net/def/crs/EPSG/0/5070",
			`{"type":"ProjectedCRS","id":{"authority":"EPSG","code":5070}}`,
			`PROJCS["a ""]"" b",GEOGCS["NAD83",AUTHORITY["EPSG","4269"]],UNIT["m",1,AUTHORITY["EPSG","9001"]],AUTHORITY["EPSG","5070"]]`,
			"projcrs (\"x\",\n ID(\"mine\",1), id ( \"epsg\" , 5070 , URI(\"u\")), REMARK(\"ID[\"))",
		},
		"ESRI:54009": {"ESRI:54009"},
		custom:       {strings.ReplaceAll(custom, ",", ",\n ")},
	} {
		for _, text := range spellings {
			if got, err := crs.Parse(text); got != want || err != nil {
				t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"EPSG:99999", "EPSG:", "5", "ESRI:4326", "+proj=utm", "{}", "{", "../EPSG:5070",
		`PROJCS["mine",GEOGCS["NAD83",AUTHORITY["EPSG","4269"]]]`, `PROJCRS["cut short",ID["EPSG",5070]`, `PROJCRS["x",ID["EPSG",99999]]`,
	} {
		if got, err := crs.Parse(text); err == nil {
			t.Errorf("Parse(%q) = %q, want an error", text, got)
		}
	}
}

func TestAgainstPROJ(t *testing.T) {
	var descriptions, want strings.Builder
	// Projected, geographic, in grads, in feet, three-dimensional, compound and deprecated.
	for _, c := range []schemas.CRS{
		schemas.LonLat, "EPSG:3857", "EPSG:5070", "EPSG:27700", "EPSG:32618", "EPSG:4269", "EPSG:4807", "EPSG:2263",
		"EPSG:4979", "EPSG:7415", "EPSG:5498", "EPSG:2163", "ESRI:54009",
	} {
		text, err := crs.PROJJSON(c)
		if back := crs.FromPROJJSON(text); err != nil || back != c {
			t.Errorf("%s came back as %s, %v", c, back, err)
		}
		fmt.Fprintf(&descriptions, "%s\t%s\n", c, text)
		fmt.Fprintln(&want, c, true, crs.Geographic(c))
	}
	path := filepath.Join(t.TempDir(), "systems")
	if err := os.WriteFile(path, []byte(descriptions.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := string(testenv.Python(t, "testdata/check.py", path)); !strings.EqualFold(got, want.String()) {
		t.Errorf("PROJ says:\n%swant:\n%s", got, &want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`PROJCS["a",GEOGCS["b",AUTHORITY["EPSG","4269"]],AUTHORITY["EPSG","5070"]]`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := crs.Parse(text)
		if err != nil {
			return
		}
		if again, err := crs.Parse(string(c)); again != c || err != nil {
			t.Errorf("%q gave %q, and that %q, %v", text, c, again, err)
		}
	})
}

func TestName(t *testing.T) {
	for system, want := range map[schemas.CRS]string{"EPSG:5070": "EPSG:5070", `{"type":"ProjectedCRS","name":"Site grid"}`: `"Site grid"`} {
		if got := crs.Name(system); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
