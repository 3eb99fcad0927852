package csv_test

import (
	"bytes"
	standard "encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/decode/csv"
)

// rows reads text as a partitioner does: each row's fields, and where each row ends.
func rows(c *csv.Scanner, text []byte) (table [][]string, ends []int) {
	for at := 0; at < len(text); {
		fields, n, _ := c.Row(text[at:])
		var row []string
		for _, field := range fields {
			row = append(row, string(field))
		}
		at += n
		table, ends = append(table, row), append(ends, at)
	}
	return table, ends
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "\"a\"\"\",\"b\nc\"\r\n,\n", "\"open,1\n\"b\",2\n5\" x, \"y\" ,\"z\" w\n", "\"", "a,\"\"\"\n\"\"\n"} {
		f.Add([]byte(seed), uint8(3), uint8(5))
	}
	f.Fuzz(func(t *testing.T, text []byte, size, seen uint8) {
		c, _ := csv.NewScanner(",", "")
		table, ends := rows(c, text)

		// However much of a file the producer has seen, it cuts where rows end, and
		// the pieces read as the whole does.
		window := text[:min(int(seen), len(text))]
		if n := c.Rows(window, int(size), len(window) == len(text)); n > 0 {
			head, _ := rows(c, text[:n])
			tail, _ := rows(c, text[n:])
			if !slices.Contains(ends, n) || !slices.EqualFunc(append(head, tail...), table, slices.Equal) {
				t.Fatalf("a cut at %d changes %q, whose rows end at %v", n, table, ends)
			}
		}

		// encoding/csv rewrites carriage returns and leaves out empty lines.
		reference := standard.NewReader(bytes.NewReader(text))
		reference.FieldsPerRecord = -1
		want, err := reference.ReadAll()
		if err != nil || bytes.ContainsRune(text, '\r') {
			return
		}
		empty := func(row []string) bool { return len(row) == 1 && row[0] == "" }
		if table, want = slices.DeleteFunc(table, empty), slices.DeleteFunc(want, empty); !slices.EqualFunc(table, want, slices.Equal) {
			t.Fatalf("got %q, want %q", table, want)
		}
	})
}

func TestStrayQuoteDoesNotHoldUpAFile(t *testing.T) {
	c, _ := csv.NewScanner(",", "")
	text := []byte("\"open,1\n" + strings.Repeat("b,2\n", 5<<20))
	if n := c.Rows(text, 0, false); n != len("\"open,1\n") {
		t.Errorf("the first row has %d bytes", n)
	}
}
