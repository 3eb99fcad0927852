package decode_test

import (
	"encoding/hex"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestExamplesInRecordsPage(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "records.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```text\n(.*?)\n```").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, block := range blocks {
		lines := strings.Split(block[1], "\n")
		t.Run(lines[0], func(t *testing.T) { runPageExample(t, lines) })
	}
}

func runPageExample(t *testing.T, lines []string) {
	t.Helper()
	var format schemas.Format
	var flags flag.FlagSet
	flags.StringVar(&format.Name, "format", "", "")
	flags.StringVar(&format.X, "x", "", "")
	flags.StringVar(&format.Y, "y", "", "")
	if err := flags.Parse(strings.Fields(lines[0])); err != nil {
		t.Fatal(err)
	}
	var registry string
	var records []*schemas.Record
	var want []string
	for _, line := range lines[1:] {
		switch mark, text, _ := strings.Cut(line, " "); {
		case mark == "schema":
			fake, types := newRegistry(t), map[string]sr.SchemaType{"protobuf": sr.TypeProtobuf, "jsonschema": sr.TypeJSON}
			fake.SeedSchema("example", 1, 1, sr.Schema{Schema: text, Type: types[format.Name]})
			registry = fake.URL()
		case mark == ">":
			want = append(want, text)
		case registry == "":
			records = append(records, messageOf(text))
		default:
			value, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
			if err != nil {
				t.Fatal(err)
			}
			records = append(records, &schemas.Record{Value: value})
		}
	}
	expectLines(t, transcribe(t, format, registry, records...), want...)
}
