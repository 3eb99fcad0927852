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

	"golang.org/x/text/encoding/htmlindex"

	"github.com/shapeloom/shapeloom/internal/decode/geofield"
	"github.com/shapeloom/shapeloom/schemas"
)

const installFullGDAL = "`conda install -c conda-forge gdal libgdal-arrow-parquet`"

// ownDrivers are all that GDAL may use unless the user asks for it by name. Others,
// such as VRT, let a file that only looks like a Shapefile read other files and hosts.
var ownDrivers = []string{"-if", "ESRI Shapefile", "-if", "GPKG", "-if", "FlatGeobuf", "-if", "OpenFileGDB"}

func (f *file) sendThroughGDAL(ctx context.Context, path string) error {
	absolute, err := filepath.Abs(path) // which GDAL cannot take for an option or a database
	if err != nil {
		return err
	}
	return f.translate(ctx, absolute)
}

// recodes reports whether --encoding goes to GDAL for that file.
func (in Options) recodes(path string) bool {
	return in.Encoding != "" && (extension(path) == ".shp" || in.Format.Name == gdalFormat)
}

// iconvName returns GDAL's name for an encoding. Under some of the web's names, iconv
// has nothing, or a smaller set than we read in text files.
func iconvName(label string) string {
	encoding, _ := htmlindex.Get(label) // Validate has checked it
	name, _ := htmlindex.Name(encoding)
	renamed := map[string]string{
		"shift_jis": "CP932", "euc-kr": "CP949", "big5": "CP950", "windows-874": "CP874",
		"x-mac-cyrillic": "MacCyrillic", "iso-8859-8-i": "ISO-8859-8",
	}
	return cmp.Or(renamed[name], strings.ToUpper(name))
}

// translate has ogr2ogr rewrite one layer in a format that we read.
func (f *file) translate(ctx context.Context, dataset string) error {
	var input []string
	if f.input.Format.Name != gdalFormat {
		input = slices.Clone(ownDrivers)
	}
	if f.input.recodes(dataset) {
		input = append(input, "-oo", "ENCODING="+iconvName(f.input.Encoding))
	}
	l, err := f.openLayer(ctx, append(input, dataset))
	if err != nil {
		return err
	}
	drivers, err := f.gdal(ctx, "ogr2ogr", "--formats")
	if err != nil {
		return err
	}
	if strings.Contains(drivers, " Parquet ") {
		return f.translateToParquet(ctx, l)
	}
	return f.translateToGeoJSON(ctx, l)
}

func (f *file) translateToParquet(ctx context.Context, l layer) error {
	options := []string{
		"-lco", "POLYGON_ORIENTATION=UNMODIFIED", // or rings are turned round
		"-lco", "WRITE_COVERING_BBOX=NO", // or it may take a field's name
		"--config", "OGR_PARQUET_ALLOW_ALL_DIMS", "YES", // or M is dropped
		"--config", "OGR_PARQUET_CRS_OMIT_IF_WGS84", "NO", // or --crs would take the place of the layer's own
		"--config", "OGR2OGR_USE_ARROW_API", "NO", // or a time without a zone is given UTC
		"-mapFieldType", "DateTime=String", // or times before 1970 gain a millisecond, and mixed zones are lost
		"-unsetFieldWidth", // or a Shapefile's floats become decimals
	}
	if l.matches(`(?m)^geometry: `) { // a field has the geometry's default name
		options = append(options, "-lco", "GEOMETRY_NAME=shapeloom_geometry")
	}
	if l.hasUndefinedCRS() {
		options = append(options, "-a_srs", "NONE")
	}
	return withTemporary("layer.parquet", func(path string) error {
		if _, err := f.gdal(ctx, "ogr2ogr", slices.Concat(options, []string{"-f", "Parquet", path}, l.input)...); err != nil {
			return err
		}
		return f.sendParquetWithTimes(ctx, path, l.timeFields())
	})
}

// translateToGeoJSON serves builds of GDAL that cannot write Parquet, such as Debian's.
func (f *file) translateToGeoJSON(ctx context.Context, l layer) error {
	if l.matches(`(?m)^Geometry.*: .*(Measured|Curve|Surface|Circular)|: Binary \(`) {
		return errors.New("curves cannot be indexed, and M values and binary fields need a GDAL that can write Parquet: install one with " + installFullGDAL)
	}
	if geofield.Named(f.format) || f.format.Z != "" {
		return errors.New("on this format, flags that choose columns, such as --geometry, need a GDAL that can write Parquet: leave them out, or install one with " + installFullGDAL)
	}
	system, err := f.systemOf(ctx, l)
	if err != nil {
		return err
	}
	return withTemporary("layer.geojson", func(path string) error {
		// At 17 digits, GDAL shortens numbers that look like rounding errors.
		options := []string{"-f", "GeoJSON", "-lco", "SIGNIFICANT_FIGURES=24", "-a_srs", "NONE", path}
		if _, err := f.gdal(ctx, "ogr2ogr", append(options, l.input...)...); err != nil {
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
	case strings.Contains(said, "does not support open option ENCODING"):
		return "", errors.New("GDAL cannot read this format in another encoding: leave out --encoding")
	case f.input.Encoding != "" && strings.Contains(said, "couldn't be converted"): // and so were dropped
		return "", fmt.Errorf("GDAL cannot read the text as %s: give another --encoding. It said: %.300s", f.input.Encoding, said)
	case strings.Contains(said, "linearized"):
		return "", errors.New("the layer has curves, which GeoParquet lacks: straighten them with `ogr2ogr -nlt CONVERT_TO_LINEAR`")
	case said != "":
		slog.Warn(program+" warned", "file", f.name(), "message", fmt.Sprintf("%.1000s", said))
	}
	return string(out), nil
}
