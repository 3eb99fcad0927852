package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
)

// expect runs a command line, and demands an exit code and some words in what it prints.
func expect(t *testing.T, stdin, line string, code int, words ...string) {
	t.Helper()
	var stdout, stderr strings.Builder
	got := execute(t.Context(), strings.Fields(line), strings.NewReader(stdin), &stdout, &stderr)
	printed := stdout.String() + stderr.String()
	if got != code {
		t.Fatalf("%s: exit code %d, want %d\n%s", line, got, code, printed)
	}
	for _, word := range words {
		if !strings.Contains(printed, word) {
			t.Fatalf("%s: no %q in\n%s", line, word, printed)
		}
	}
}

func TestBuildCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	const ships = "name,lon,lat\nAda,4.9,52.4\nBea,5,north\nCy,181,91\nDot,6,53\n"
	expect(t, ships, "build - -o ships", exitRejected, "Indexed 2 rows", "2 rejects")
	expect(t, "", "rejects ships", 0, `:3"`, `"Bea,5,north`, `:4"`, `"Cy,181,91`, "off the globe")
	expect(t, "", "query ships --bbox 4,52,5,53", 0, `"Ada"`)
	expect(t, ships, "build - -o ships", exitFailed, "--overwrite")
	for name, value := range map[string]string{"OVERWRITE": "true", "VERSION": "0", "LIMIT": "1", "BBOX": "0,0,0,0"} {
		t.Setenv("SHAPELOOM_"+name, value)
	}
	expect(t, "", "query ships --count", 0, "2\n")
	expect(t, ships, "build - -o ships", exitFailed, "--overwrite")
	expect(t, ships, "build - -o ships --overwrite --crs none", exitRejected, "Indexed 3 rows", "no CRS")

	expect(t, "", "build missing.csv -o other", exitFailed, "missing.csv")
	if _, err := os.Stat("other"); err == nil {
		t.Error("a failed build left its folder")
	}
}

func TestBuildBesideAnIndex(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("ships.csv", []byte("lon,lat\n1,2\n3,4\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "", "build . -o ships", 0, "Indexed 2 rows")
	expect(t, "", "build . -o ships --overwrite", 0, "Indexed 2 rows", "left out an index")
	expect(t, "", "build ships ships.csv -o ships --overwrite", 0, "Indexed 4 rows")
	expect(t, "", "build ships.csv -o ships/more/still", exitFailed, "inside the index")
}

func TestWrongUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, word := range map[string]string{
		"build a.csv":                          "output",
		"build -o x":                           "arg",
		"build a.csv -o x --cell-size big":     "not a size",
		"build a.csv -o x --cell-size 1":       "16KiB",
		"build a.csv -o x --memory 512":        "give a unit",
		"build a.csv -o x --cells s3://b/m":    "local files",
		"build a.csv -o x --layout quad":       "rsgrove",
		"build a.csv -o x --crs EPSG:0":        "EPSG:0",
		"build a.csv -o x --format dwg":        "dwg",
		"run x --topic t":                      "--brokers",
		"reducer x":                            "--brokers",
		"produce a.csv --topic t":              "--brokers",
		"replay x --brokers b":                 "from",
		"replay x --brokers b --from tomorrow": "not a position",
		"frobnicate":                           "unknown command",
	} {
		expect(t, "", line, exitUsage, word)
	}
}

func TestProduceRunAndReplayCommands(t *testing.T) {
	brokers := testkafka.Brokers(t)
	topic := testkafka.Topic(t, brokers, 1, nil) + "-new"
	index := filepath.Join(t.TempDir(), "index")
	t.Setenv("SHAPELOOM_BROKERS", strings.Join(brokers, ","))
	t.Setenv("SHAPELOOM_TOPIC", topic)
	expect(t, "", "produce ../../examples/airports.csv", exitFailed, "does not exist", "--create")
	expect(t, "", "produce ../../examples/airports.csv --create 2", 0, "3,376 records")
	expect(t, "", "run --until-caught-up --format avro "+index, exitUsage, "--registry")
	expect(t, "", "run --until-caught-up --registry https://user:12/secret@127.0.0.1 "+index, 0, "Indexed 3,376 rows")
	expect(t, "lon,lat\n1,2\n3,\n", "produce - --pack", 0, "1 record,")
	expect(t, "", "run --until-caught-up "+index, exitRejected, "Indexed 1 row ", "1 reject ")
	expect(t, "", "replay --from earliest "+index, exitRejected, "Indexed 3,377 rows", "version 3")
	expect(t, "", "verify "+index, 0)
	settings, err := os.ReadFile(filepath.Join(index, "_delta_log", "00000000000000000000.json"))
	if err != nil || !strings.Contains(string(settings), "https://127.0.0.1") || strings.Contains(string(settings), "secret") {
		t.Errorf("%v: the log has %s", err, settings)
	}
}

func TestAnOddRowOfAFileIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	const soundings = "depth,ping,wkt\nm,,\n1.5,1,POINT (1 2)\n2.5,2,POINT (3 4)\n3,3,POINT (5 6)\n,Total,\n"
	expect(t, soundings, "build - -o loose", 0, `\"depth\"`, ":2,", "--type 'depth=float'", `\"ping\"`, ":6,")
	expect(t, soundings, "build - -o typed --type depth=float --type ping=int", 0, "is float but for 1 value")
	expect(t, "", "status typed", 0, "float  1 value of another type in _extra")
	expect(t, "", "query typed", 0, `"depth":"m"`, `"depth":1.5`)
	expect(t, soundings, "build - -o typo --type deep=float", exitFailed, `"deep", which no shape has`)
	expect(t, soundings, "build - -o typo --type depth=real", exitUsage, "NAME=TYPE")
}
