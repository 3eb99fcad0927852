package input

import (
	"archive/zip"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// geodatabaseCatalog is the table that lists a File Geodatabase's others.
const geodatabaseCatalog = "a00000001.gdbtable"

func isGeodatabase(folder string) bool {
	return extension(filepath.Clean(folder)) == ".gdb" && holds(folder, geodatabaseCatalog)
}

// sendZippedGeodatabase unpacks the members beside a catalog. GDAL needs them in a
// folder that ends in .gdb, and many archives have them at the top.
func (f *file) sendZippedGeodatabase(ctx context.Context, archive *zip.Reader, catalog string) error {
	return withTemporary("input.gdb", func(folder string) error {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
		for _, member := range archive.File {
			name := path.Base(member.Name)
			if path.Dir(member.Name) != path.Dir(catalog) || strings.HasSuffix(member.Name, "/") || !filepath.IsLocal(name) {
				continue
			}
			if err := unpack(ctx, member, filepath.Join(folder, name)); err != nil {
				return err
			}
		}
		return f.translate(ctx, folder)
	})
}

func unpack(ctx context.Context, member *zip.File, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r, err := member.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	return save(path, r)
}
