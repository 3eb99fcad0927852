package input

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/schemas"
)

// layer is what ogrinfo says of one layer.
type layer struct {
	// input are the arguments by which GDAL's programs open it.
	input   []string
	summary string
}

// openLayer describes the layer that the user named, or the only one with shapes.
func (f *file) openLayer(ctx context.Context, input []string) (l layer, err error) {
	name, err := f.chooseLayer(ctx, input)
	if err != nil {
		return l, err
	}
	l.input = append(input, name)
	l.summary, err = f.gdal(ctx, "ogrinfo", slices.Concat([]string{"-ro", "-so", "-al", "-nomd", "-nocount", "-noextent"}, l.input)...)
	return l, err
}

func (f *file) chooseLayer(ctx context.Context, input []string) (string, error) {
	listing, err := f.gdal(ctx, "ogrinfo", append([]string{"-ro", "-q"}, input...)...)
	if err != nil {
		return "", err
	}
	var layers []string
	// A geodatabase's layers are not numbered, and are indented under their groups.
	pattern := regexp.MustCompile(`(?m)^ *(?:\d+|Layer): (.*?)(?: \(((?:3D |Measured )*(?:None|Unknown|Geometry|Multi|Point|Line|Poly|Curve|Compound|Circular|TIN|Triangle).*)\))?\r?$`)
	for _, match := range pattern.FindAllStringSubmatch(listing, -1) {
		if match[2] != "None" && (f.input.Layer == "" || match[1] == f.input.Layer) {
			layers = append(layers, match[1])
		}
	}
	switch {
	case len(layers) != 1:
		return "", fmt.Errorf("choose one layer that has shapes with --layer. The layers are:\n%s", strings.TrimSpace(listing))
	case strings.HasPrefix(layers[0], "-") && len(pattern.FindAllString(listing, 2)) > 1:
		return "", fmt.Errorf("GDAL would take the layer's name %q for an option: rename it", layers[0])
	case strings.HasPrefix(layers[0], "-"):
		return "", nil
	}
	return layers[0], nil
}

func (l layer) matches(pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(l.summary)
}

// hasUndefinedCRS recognizes a GeoPackage's srs_id 0 and -1, which GDAL presents as systems.
func (l layer) hasUndefinedCRS() bool {
	return l.matches(`(?mi)^Layer SRS WKT:\s+\w+\["Undefined[ _](geographic|Cartesian)[ _]SRS"`)
}

// timeFields returns the names of the fields that hold a date and a time.
func (l layer) timeFields() (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^(.*?): DateTime\b`).FindAllStringSubmatch(l.summary, -1) {
		names = append(names, match[1])
	}
	return names
}

// systemOf returns a layer's CRS. The user's stands in where it has none.
func (f *file) systemOf(ctx context.Context, l layer) (schemas.CRS, error) {
	wkt := regexp.MustCompile(`(?ms)^Layer SRS WKT:\s+(\w+\[.*?)^\S`).FindStringSubmatch(l.summary)
	if wkt == nil || l.hasUndefinedCRS() {
		return cmp.Or(f.input.Format.CRS, schemas.Planar), nil
	}
	return f.describeWKT(ctx, wkt[1])
}

// describeWKT has PROJ find the code of a system, or else describe it as PROJJSON.
func (f *file) describeWKT(ctx context.Context, wkt string) (schemas.CRS, error) {
	if system, err := crs.Parse(wkt); err == nil {
		return system, nil
	}
	code, err := f.gdal(ctx, "gdalsrsinfo", "-o", "epsg", wkt)
	if err != nil {
		return "", err
	}
	// A doubtful match comes with a line on its confidence, and so does not parse.
	if system, err := crs.Parse(code); err == nil && system != schemas.Undeclared {
		return system, nil
	}
	description, err := f.gdal(ctx, "gdalsrsinfo", "-o", "PROJJSON", wkt)
	return crs.FromPROJJSON([]byte(description)), err
}
