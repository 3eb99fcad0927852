package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/schemas"
)

const installFullGDAL = "`conda install -c conda-forge gdal libgdal-arrow-parquet`"

// ownDrivers are all that GDAL may use unless the user asks for it by name. Others,
// such as VRT, let a file that only looks like a Shapefile read other files and hosts.
var ownDrivers = []string{"-if", "ESRI Shapefile", "-if", "GPKG", "-if", "FlatGeobuf"}

func (f *file) sendThroughGDAL(ctx context.Context, path string) error {
	absolute, err := filepath.Abs(path) // which GDAL cannot take for an option or a database
	if err != nil {
		return err
	}
	return f.translate(ctx, absolute)
}

// translate has ogr2ogr rewrite one layer in a format that we read.
func (f *file) translate(ctx context.Context, dataset string) error {
	input := []string{dataset}
	if f.input.Format.Name != gdalFormat {
		input = append(slices.Clip(ownDrivers), dataset)
	}
	layer, err := f.chooseLayer(ctx, input)
	if err != nil {
		return err
	}
	input = append(input, layer)
	drivers, err := f.gdal(ctx, "ogr2ogr", "--formats")
	if err != nil {
		return err
	}
	if !strings.Contains(drivers, " Parquet ") {
		return f.translateToGeoJSON(ctx, input)
	}
	return withTemporary("layer.parquet", func(path string) error {
		options := []string{
			"-lco", "POLYGON_ORIENTATION=UNMODIFIED", // or rings are turned round
			"--config", "OGR_PARQUET_ALLOW_ALL_DIMS", "YES", // or M is dropped
			"--config", "OGR2OGR_USE_ARROW_API", "NO", // or a time without a zone is given UTC
			"-unsetFieldWidth", // or a Shapefile's floats become decimals
			"-f", "Parquet", path,
		}
		if _, err := f.gdal(ctx, "ogr2ogr", append(options, input...)...); err != nil {
			return err
		}
		return f.sendParquet(ctx, path)
	})
}

// translateToGeoJSON serves builds of GDAL that cannot write Parquet, such as Debian's.
func (f *file) translateToGeoJSON(ctx context.Context, input []string) error {
	summary, err := f.gdal(ctx, "ogrinfo", append([]string{"-ro", "-so", "-al", "-nomd", "-nocount", "-noextent"}, input...)...)
	if err != nil {
		return err
	}
	if regexp.MustCompile(`(?m)^Geometry.*: .*(Measured|Curve|Surface|Circular)|: Binary \(`).MatchString(summary) {
		return errors.New("curves cannot be indexed, and M values and binary fields need a GDAL that can write Parquet: install one with " + installFullGDAL)
	}
	system := cmp.Or(f.input.Format.CRS, schemas.Planar)
	if wkt := regexp.MustCompile(`(?ms)^Layer SRS WKT:\s+(\w+\[.*?)^\S`).FindStringSubmatch(summary); wkt != nil {
		description, err := f.gdal(ctx, "gdalsrsinfo", "-o", "PROJJSON", wkt[1])
		if err != nil {
			return err
		}
		system = crs.FromPROJJSON([]byte(description))
	}
	return withTemporary("layer.geojson", func(path string) error {
		// At 17 digits, GDAL shortens numbers that look like rounding errors.
		options := []string{"-f", "GeoJSON", "-lco", "SIGNIFICANT_FIGURES=24", "-a_srs", "NONE", path}
		if _, err := f.gdal(ctx, "ogr2ogr", append(options, input...)...); err != nil {
			return err
		}
		r, err := os.Open(path)
		if err != nil {
			return err
		}
		defer r.Close()
		f.format = schemas.Format{Name: "geojson"}
		f.input = Options{Format: schemas.Format{CRS: system}}
		return f.sendStream(ctx, r, false)
	})
}

// chooseLayer returns the layer that the user named, or the only one with shapes.
func (f *file) chooseLayer(ctx context.Context, input []string) (string, error) {
	listing, err := f.gdal(ctx, "ogrinfo", append([]string{"-ro", "-q"}, input...)...)
	if err != nil {
		return "", err
	}
	var layers []string
	pattern := regexp.MustCompile(`(?m)^\d+: (.*?)(?: \(((?:3D |Measured )*(?:None|Unknown|Geometry|Multi|Point|Line|Poly|Curve|Compound|Circular|TIN|Triangle).*)\))?\r?$`)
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

// falseAlarm matches a warning that GDAL gives for Parquet even as it keeps Z and M.
var falseAlarm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`Warning 1: Attempt to write [ZM] geometries.*`) })

// gdal runs one of GDAL's programs, leaving out empty arguments, and returns what it prints.
func (f *file) gdal(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, slices.DeleteFunc(args, func(arg string) bool { return arg == "" })...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch said := strings.TrimSpace(falseAlarm().ReplaceAllString(stderr.String(), "")); {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("this format needs GDAL's %s, which is not on PATH: install it with `apt install gdal-bin`, `brew install gdal` or %s",
			program, installFullGDAL)
	case ctx.Err() != nil:
		return "", ctx.Err()
	// GDAL exits with 0 after some errors, such as a feature that it could not read.
	case err != nil, strings.HasPrefix(said, "ERROR"), strings.Contains(said, "\nERROR"):
		return "", fmt.Errorf("%s failed: %.1000s", program, cmp.Or(said, fmt.Sprint(err)))
	case strings.Contains(said, "linearized"):
		return "", errors.New("the layer has curves, which GeoParquet lacks: straighten them with `ogr2ogr -nlt CONVERT_TO_LINEAR`")
	case said != "":
		slog.Warn(program+" warned", "file", f.name(), "message", fmt.Sprintf("%.1000s", said))
	}
	return string(out), nil
}
