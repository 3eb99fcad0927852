package master_test

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestAppend(t *testing.T) {
	out := master.Append(nil, []manifest.Segment{
		{Cell: 7, Extent: schemas.Box{MinX: -93.5, MinY: 44.25, MaxX: -93, MaxY: 45}, Rows: 1200, Bytes: 45678, Path: "a.parquet"},
		{Cell: manifest.NullCell, Extent: schemas.NoBox(), Rows: 1, Path: "null.parquet"},
		{Cell: 8, Extent: schemas.Plane(), Rows: 1, Bytes: 2, Path: "b.parquet"},
	})
	const edge = "1.7976931348623157E308"
	want := "7,-93.5,44.25,-92.99999999999999,45.00000000000001,1200,45678,a.parquet\n" +
		"8,-" + edge + ",-" + edge + "," + edge + "," + edge + ",1,2,b.parquet\n"
	if string(out) != want {
		t.Fatalf("got %q\nwant %q", out, want)
	}
	lines, err := master.Read(strings.NewReader(want))
	if err != nil || len(lines) != 2 || lines[0].Box.MaxY != math.Nextafter(45, 46) || lines[1].Box != schemas.Plane() {
		t.Fatalf("read back %v, %v", lines, err)
	}
}

func TestReadAsSaved(t *testing.T) {
	got, err := master.Read(strings.NewReader("\uFEFF0,-1.25E7,5.0E-4,2.0E7,12.5,42,1764,part, one\r\n\r\n"))
	want := []master.Line{{Box: schemas.Box{MinX: -1.25e7, MinY: 5e-4, MaxX: 2e7, MaxY: 12.5}, Rows: 42, Bytes: 1764, Path: "part, one"}}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestReadRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"\n1,0,0,Infinity,1,1,1,f":                 `line 2: x2 is "Infinity"`,
		"1,NaN,0,1,1,1,1,f":                        `line 1: x1 is "NaN"`,
		"id,x1,y1,x2,y2,recordCount,size,filename": `line 1: id is "id"`,
		"4294967296,0,0,1,1,1,1,f":                 "not a 32-bit integer",
		"1,0,0,1,1":                                "line 1: found 5 of 8 fields",
		"1,2,0,1,1,1,1,f":                          "lower left corner",
		strings.Repeat("1", 1<<20):                 "line 1: bufio.Scanner: token too long",
	} {
		if _, err := master.Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

func TestReadSpatialHadoopsFile(t *testing.T) {
	f, err := os.Open(testenv.Data(t, "spatialhadoop/test.cells"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	lines, err := master.Read(f)
	if err != nil || len(lines) != 44 || lines[43].Path != "part-00030" {
		t.Fatalf("got %d lines, %v", len(lines), err)
	}
}
