package index_test

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/render/report"
	"github.com/shapeloom/shapeloom/schemas"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPrintedRejects(t *testing.T) {
	x := must(index.Open(t.Context(), index.NewHistory(t)))
	var out bytes.Buffer
	if err := report.Rejects(&out, x.Rejects(t.Context())); err != nil {
		t.Fatal(err)
	}
	want := `{"place":"a.csv:7","topic":"shapes","partition":0,"offset":4001,"row":0,"timestamp":"1970-01-01T00:00:00Z",` +
		`"reason":"bad \u001b[2J","key":"","data":"é\n\u009b\u202e\u007f\udb40\udc01"}` + "\n" +
		`{"topic":"shapes","partition":0,"offset":4002,"row":0,"timestamp":"1970-01-01T00:00:01.5Z",` +
		`"reason":"not � text","keyBase64":"gA==","dataBase64":"/wA="}` + "\n"
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestPrintedStatus(t *testing.T) {
	folder := index.NewHistory(t)
	status := must(must(index.Open(t.Context(), folder)).Status(t.Context()))
	status.SetLag([]schemas.Range{{Start: 0, End: 5020}, {Start: 3, End: 5}})
	var text, encoded bytes.Buffer
	if err := errors.Join(report.StatusText(&text, status), report.StatusJSON(&encoded, status)); err != nil {
		t.Fatal(err)
	}
	squeezed := strings.Join(strings.Fields(text.String()), " ")
	for _, want := range []string{
		"version 3, committed", "rows 4,008 rejects 2", "in 4 segments retired 0 B in 0 files", "extent -179,0,179,50", "CRS OGC:CRS84", "2 of 2 in use", "overlap 0.0%",
		"topic shapes: 4,010 records, 0 tombstones", "lag 1,012 offsets", `bbox_1 ("bbox" in the input) int na\u001bme text`,
		"LAG 0 [0, 4010) 1,010 1 [3, 3) 2", "WRITE 4,000 +2 -0",
	} {
		if !strings.Contains(squeezed, want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
	var decoded index.Status
	if err := json.Unmarshal(encoded.Bytes(), &decoded); err != nil || decoded.Rows != 4008 || *decoded.Lag != 1012 || decoded.Columns[1].Name != "na\x1bme" {
		t.Errorf("%v in:\n%s", err, &encoded)
	}

	empty := must(must(index.OpenVersion(t.Context(), folder, 0)).Status(t.Context()))
	if err := errors.Join(report.StatusText(&text, empty), report.StatusJSON(&text, empty)); err != nil || empty.Extent != nil || len(empty.History) != 1 {
		t.Errorf("version 0 gave %+v, %v", empty, err)
	}
}
