package input

import (
	"cmp"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/schemas"
)

// The formats that only files have.
const (
	parquetFormat = "parquet"
	gdalFormat    = "gdal"
	zipFormat     = "zip"
)

// formatByExtension lists the files that are taken from a folder. Where it names
// no format, the contents tell which kind of JSON it is.
var formatByExtension = map[string]string{
	".csv": "csv", ".tsv": "csv", ".psv": "csv", ".wkt": "wkt", ".wkb": "wkb",
	".geojson": "geojson", ".geojsonl": "geojson", ".geojsons": "geojson", ".geojsonseq": "geojson",
	".json": "", ".jsonl": "", ".ndjson": "",
	".parquet": parquetFormat, ".geoparquet": parquetFormat, ".parq": parquetFormat,
	".shp": gdalFormat, ".shz": zipFormat, ".zip": zipFormat, ".gpkg": gdalFormat, ".fgb": gdalFormat,
}

// companions are the extensions of files that accompany data and hold no shapes.
var companions = []string{".dbf", ".shx", ".prj", ".cpg", ".qix", ".qmd", ".sbn", ".sbx", ".xml", ".csvt", ".crc", ".md"}

// lineFormats have one shape on each line.
var lineFormats = []string{"wkt", "ogc", "point", "rect", "polygon", "osm", "osmpoint"}

// source is one file, or one shapeloom index.
type source struct {
	path string
	// size is -1 if it is unknown.
	size int64
	// format is the user's, with the name that the extension implies.
	format schemas.Format
	index  bool
	// folders are the columns that a file's folders stand for, as in state=CA.
	folders []decode.Folder
}

// name is the source's name in messages and in the places of rejects.
func (s source) name() string {
	if s.path == "-" {
		return "stdin"
	}
	return strings.ToValidUTF8(s.path, "\uFFFD")
}

func list(path string, format schemas.Format) ([]source, error) {
	if remote := strings.HasPrefix(path, "s3://"); remote || path == "-" {
		return []source{{path: path, size: -1, format: format, index: remote}}, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case isGeodatabase(path) && format.Name == "":
		format.Name = gdalFormat
		return []source{{path: path, size: -1, format: format}}, nil
	case !info.IsDir(), format.Name == gdalFormat: // to GDAL, a folder may be one data set
		return []source{fileSource(path, info, format)}, nil
	}
	sources, err := listFolder(path, format)
	if err == nil && len(sources) == 0 {
		err = fmt.Errorf("%s holds no file with a known extension: name the files, or give --format", path)
	}
	return sources, err
}

func fileSource(path string, info fs.FileInfo, format schemas.Format) source {
	s := source{path: path, size: -1, format: formatOf(path, format)}
	if info.Mode().IsRegular() {
		s.size = info.Size()
	}
	return s
}

func formatOf(path string, asked schemas.Format) schemas.Format {
	asked.Name = cmp.Or(asked.Name, formatByExtension[extension(path)])
	return asked
}

// isHidden leaves out names that start with a dot or an underscore, as Hadoop does.
func isHidden(name string) bool {
	return name[0] == '.' || name[0] == '_' || slices.Contains(companions, extension(name))
}

func holds(folder, name string) bool {
	_, err := os.Stat(filepath.Join(folder, name))
	return err == nil
}

func listFolder(folder string, format schemas.Format) (sources []source, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	if holds(folder, "_delta_log") {
		return []source{{path: folder, size: -1, format: format, index: true}}, nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "_master.") {
			return listPartitions(folder, entry.Name(), format)
		}
	}
	for _, entry := range entries {
		var found []source
		switch name, path := entry.Name(), filepath.Join(folder, entry.Name()); {
		case isHidden(name) && (!entry.IsDir() || !strings.Contains(name, "=")):
		case entry.IsDir() && holds(path, "_delta_log") && holds(path, "_master.grid"):
			// It was most likely built from the files beside it, whose rows it would double.
			slog.Warn("left out an index: name it to read it", "folder", path)
		case isGeodatabase(path) && format.Name == "":
			found, err = list(path, format)
		case entry.IsDir():
			found, err = listFolder(path, format)
			for i := range found {
				found[i].folders = append(folderColumns(name), found[i].folders...)
			}
		case isData(name, format):
			found, err = list(path, format)
		default:
			slog.Warn("left out a file with an unknown extension: name it, or give --format", "file", path)
		}
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

// folderColumns follows Hive, whose writers leave such columns out of the files.
func folderColumns(folders ...string) (columns []decode.Folder) {
	for _, folder := range folders {
		name, text, ok := strings.Cut(strings.ToValidUTF8(folder, "\uFFFD"), "=")
		if unescaped, err := url.PathUnescape(text); text == "__HIVE_DEFAULT_PARTITION__" {
			text = ""
		} else if err == nil && utf8.ValidString(unescaped) {
			text = unescaped
		}
		if ok {
			columns = append(columns, decode.Folder{Name: name, Text: text})
		}
	}
	return columns
}

func isData(name string, format schemas.Format) bool {
	_, known := formatByExtension[extension(name)]
	return known || format.Name != "" || strings.HasPrefix(name, "part-")
}

// extension returns a name's extension in lower case, looking past any compression.
func extension(name string) string {
	name = strings.ToLower(name)
	for _, c := range compressions {
		name = strings.TrimSuffix(name, c.extension)
	}
	return filepath.Ext(name)
}
