package table

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/shapeloom/shapeloom/internal/storage/store"
)

// CheckOutside fails if a local path, which need not exist, is anywhere inside an
// index: those who read that as a plain folder would take its files for segments.
func CheckOutside(path string) error {
	if store.IsURL(path) {
		return nil
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	for at := resolved(absolute); at != filepath.Dir(at); {
		at = filepath.Dir(at)
		if _, err := os.Stat(filepath.Join(at, MasterName)); err == nil {
			return fmt.Errorf("%s is inside the index %s, whose readers would take it for a segment: write it elsewhere", path, at)
		}
	}
	return nil
}

// resolved follows the links in as much of an absolute path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}
