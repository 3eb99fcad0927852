// The race detector turns off optimisations that spare allocations.
//go:build !race

package shapeloom_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/shapeloom/shapeloom"
)

func TestAHugeShapeIsCopiedFewTimes(t *testing.T) {
	const size, copies = 40 << 20, 12
	random, text := rand.New(rand.NewPCG(1, 2)), []byte("LINESTRING (0 0")
	for len(text) < size {
		text = fmt.Appendf(text, ", %.6f %.6f", 200*random.Float64()-100, 160*random.Float64()-80)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "line.wkt")
	if err := os.WriteFile(path, append(text, ")\n"...), 0o600); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := shapeloom.Build(t.Context(), shapeloom.Options{Index: filepath.Join(dir, "index")}, shapeloom.Files(path))
	runtime.ReadMemStats(&after)
	if err != nil || result.Rows != 1 {
		t.Fatal(result, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > copies*size {
		t.Errorf("the build allocated %.1f times the shape's text", float64(allocated)/size)
	}
}
