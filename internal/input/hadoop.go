package input

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/schemas"
)

// listPartitions lists the files of a SpatialHadoop index, each with the corner by
// which its readers leave out copies of other partitions' shapes.
func listPartitions(folder, masterName string, format schemas.Format) ([]source, error) {
	path := filepath.Join(folder, masterName)
	lines, err := readMaster(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !slices.Contains(lineFormats, format.Name) {
		return nil, fmt.Errorf("%s is a SpatialHadoop index, which does not record its kind of shape: give --format, one of %s",
			folder, strings.Join(lineFormats, ", "))
	}
	if format.Name == "wkt" {
		format.Name = "ogc"
	}
	var sources []source
	for _, line := range lines {
		if !filepath.IsLocal(line.Path) {
			return nil, fmt.Errorf("%s names %q, which is outside the index", path, line.Path)
		}
		part := filepath.Join(folder, line.Path)
		info, err := os.Stat(part)
		if err != nil {
			return nil, fmt.Errorf("%s names a partition that cannot be read: %w", path, err)
		}
		format.Corner = &[2]float64{line.Box.MinX, line.Box.MinY}
		sources = append(sources, fileSource(part, info, format))
	}
	return sources, nil
}

func readMaster(path string) ([]master.Line, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return master.Read(r)
}
