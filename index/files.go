package index

import (
	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/schemas"
)

// Files returns the path or URL of each live segment, for tools that read plain
// GeoParquet. Given a window, as in Query, it leaves out those that can hold no shape
// that meets it.
func (x *Index) Files(window *schemas.Box) ([]string, error) {
	s, err := x.prepare(Query{Window: window})
	if err != nil {
		return nil, err
	}
	var files []string
	for _, meta := range s.Segments {
		if window == nil || !meta.Extent.IsEmpty() && s.region.Relate(meta.Extent) != spatial.Outside {
			files = append(files, x.store.Location(meta.Path))
		}
	}
	return files, nil
}
