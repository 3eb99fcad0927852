package main

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const queryInput = `{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[-10,-20]},"properties":{"n":1}}
{"type":"Feature","id":"b","geometry":{"type":"Point","coordinates":[179,0]},"properties":{"note":"=1"}}
{"type":"Feature","id":"c","geometry":{"type":"Point","coordinates":[-178,0]},"properties":{"n":3}}
{"type":"Feature","id":"d","geometry":null,"properties":{"n":4}}
`

// startQueries builds "places" in a new working folder, and returns a way to run commands.
func startQueries(t *testing.T) func(line string) (code int, stdout, stderr string) {
	t.Chdir(t.TempDir())
	run := func(line string) (int, string, string) {
		var stdout, stderr strings.Builder
		code := execute(t.Context(), strings.Fields(line), strings.NewReader(queryInput), &stdout, &stderr)
		return code, stdout.String(), stderr.String()
	}
	if code, _, stderr := run("build - -o places"); code != 0 {
		t.Fatal(stderr)
	}
	return run
}

func TestQueryFlags(t *testing.T) {
	run := startQueries(t)
	for flags, want := range map[string]string{
		"--bbox -10,-20,-10,-20": `{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[-10,-20]},` +
			`"properties":{"n":1,"id":"a","note":null}}`,
		"--bbox 178,0,179,0 --columns note,id --format csv": "WKT,note,id\n" + `"POINT (179 0)","'=1",b`,
		"--nearest -178,0 --columns id --format csv":        "WKT,id,_distance\n" + `"POINT (-178 0)",c,0`,
		"--version 0 --origin --format csv":                 "WKT,_key,_partition,_offset,_timestamp,_row",
		"--bbox 179,0,179,0 --columns= --format csv":        "WKT\n" + `"POINT (179 0)"`,

		"--count":                                                         "4",
		"--count --limit 2":                                               "2",
		"--count --bbox -180,-90,180,90":                                  "3",
		"--count --bbox 170,-1,-170,1":                                    "2",
		"--count --nearest 0,0 -k 9":                                      "3",
		"--count --nearest 0,0 -k 9 --limit 2":                            "2",
		"--count --nearest 180,0 --within 222000":                         "1",
		"--count --nearest 180,0 --within 223000":                         "2",
		"--count --nearest 180,0 --within 1e9 -k 1":                       "1",
		"--count --since 1h":                                              "4",
		"--count --since 2001-01-01T00:00:00+02:00":                       "4",
		"--count --until 2001-01-01":                                      "0",
		"--count --intersects 010100000000000000000024c000000000000034c0": "1",
	} {
		if code, stdout, stderr := run("query places " + flags); code != 0 || stdout != want+"\n" {
			t.Errorf("%s: exit %d, printed %q %s, want %q", flags, code, stdout, stderr, want)
		}
	}
}

func TestQueryMistakesLeaveNoFile(t *testing.T) {
	run := startQueries(t)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(os.Getenv("PWD"), "places", "_delta_log"), link); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		line, want string
		code       int
	}{
		{"query places --bbox 1,2,3", "X1,Y1,X2,Y2", exitUsage},
		{"query places --bbox 1,2,3,NaN", "plain numbers", exitUsage},
		{"query places --bbox 0,9,1,1 -o out.csv", "inside out", exitUsage},
		{"query places --within 5", "--nearest", exitUsage},
		{"query places --nearest 1,2 -k 0", "1 or more", exitUsage},
		{"query places --intersects=", "WKT", exitUsage},
		{"query places --since 2026-01-01T10:00:00", "zone", exitUsage},
		{"query places --columns nope -o out.csv", `"nope"`, exitUsage},
		{"query places -o out.shp", "--format", exitUsage},
		{"query places -o places/out.parquet", "inside the index", exitUsage},
		{"query ./places/ --count -o places/_delta_log/count", "inside the index", exitUsage},
		{"query places -o " + link + "/count.csv", "inside the index", exitUsage},
		{"query places -o s3://bucket/out.csv", "local files", exitUsage},
		{"query places --version 5 -o out.csv", "versions 0 to 1", exitFailed},
		{"query elsewhere -o out.csv", "no index", exitFailed},
		{"query places --count --format csv -o out.csv", "only a number", exitUsage},
		{"query places --count --columns n", "only a number", exitUsage},
		{"query places --count --origin", "only a number", exitUsage},
		{"plot places --width 0 -o out.png", "--width", exitUsage},
		{"produce - --brokers 127.0.0.1:1 --topic a --create -1", "1 or more", exitUsage},
		{"plot places -o out.jpg", "PNG", exitUsage},
		{"plot places --width 99999 -o out.png", "width", exitUsage},
	} {
		if code, _, stderr := run(c.line); code != c.code || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: exit %d, %q, want %d and %q", c.line, code, stderr, c.code, c.want)
		}
	}
	if files, _ := os.ReadDir("."); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestQueryAndPlotWriteFiles(t *testing.T) {
	run := startQueries(t)
	for name, start := range map[string]string{
		"out.CSV": "WKT,", "out.parquet": "PAR1", "out.geojson": `{"type":"FeatureCollection"`, "out": `{"type":"Feature"`,
	} {
		code, stdout, stderr := run("query places -o " + name)
		if content, _ := os.ReadFile(name); code != 0 || stdout != "" || !bytes.HasPrefix(content, []byte(start)) {
			t.Errorf("%s: exit %d, %s%s, content %.40q", name, code, stdout, stderr, content)
		}
	}
	_, _, stderr := run("plot places --width 200 -o out.png")
	content, _ := os.ReadFile("out.png")
	if picture, err := png.Decode(bytes.NewReader(content)); err != nil || picture.Bounds().Dx() != 200 {
		t.Errorf("plot: %s %v", stderr, err)
	}
}

func TestQueryEndsQuietlyOnAClosedPipe(t *testing.T) {
	startQueries(t)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	_ = r.Close()
	var stderr strings.Builder
	if code := execute(t.Context(), []string{"query", "places"}, nil, w, &stderr); code != 0 || stderr.Len() > 0 {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}

func TestConnectionFlagsNeedBrokers(t *testing.T) {
	run := startQueries(t)
	for _, line := range []string{"status places --tls", "status places --rack a", "build - -o other --tls"} {
		if code, stdout, stderr := run(line); code != exitUsage || stdout != "" || !strings.Contains(stderr, "add --brokers") {
			t.Errorf("%s: exit %d, %s%s", line, code, stdout, stderr)
		}
	}
	t.Setenv("SHAPELOOM_TLS", "true")
	if code, _, stderr := run("status places"); code != 0 {
		t.Errorf("with a variable: exit %d, %s", code, stderr)
	}
}
