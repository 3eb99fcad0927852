package typing_test

import (
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/typing"
)

func TestCodesAreNotOutliers(t *testing.T) {
	for cells, want := range map[string]int64{"m 12 34": 1, "0m 12 34": 1, "00501 10001 94110": 0, "0 12 34": 0} {
		var f typing.Field
		for i, cell := range strings.Fields(cells) {
			f.Count(typing.Infer([]byte(cell)), int64(i), nil)
		}
		if _, n, _ := f.Outliers(); n != want {
			t.Errorf("%s: %d outliers, want %d", cells, n, want)
		}
	}
}
