package input_test

import (
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/internal/input"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
)

func TestAnIndexOnS3IsAnInput(t *testing.T) {
	options := shapeloom.Options{Index: storetest.S3(t), CRS: "EPSG:5070", Stdin: strings.NewReader("x,y,zip\n1,2,00501\n")}
	must(shapeloom.Build(t.Context(), options, shapeloom.Files("-")))
	same(t, "shapes", must(read(t, input.Options{}, true, options.Index)).shapes, []string{`POINT (1 2) @EPSG:5070 zip="00501"`})
}
