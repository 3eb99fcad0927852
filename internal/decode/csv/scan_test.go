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
		table, want = slices.DeleteFunc(table, empty), slices.DeleteFunc(want, empty)
		if !slices.EqualFunc(table, want, slices.Equal) {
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

// threeColumns is a table whose shape is a last field that starts with a digit.
type threeColumns struct{}

func (threeColumns) Fits(fields [][]byte) bool { return len(fields) == 3 }

func (threeColumns) HasShape(fields [][]byte) bool {
	return len(fields) == 3 && len(fields[2]) > 0 && fields[2][0]-'0' <= 9
}

// Taking stray quotes for text only ever adds row ends, so files are still cut between rows.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{"a,\",1\nb,\",2\n", "\",\",1\n", "\"a,b,1\nc,d\",2\n", "a,\"\n\n\",1"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, _ := csv.NewScanner(",", "")
		_, want := rows(c, text)
		r := csv.Reader{Scanner: c, Table: threeColumns{}}
		for at := 0; at < len(text); {
			_, n, _ := r.Next(text[at:])
			at += n
			if n == 0 || at > want[0] {
				t.Fatalf("a row of %d bytes ends at %d, and the next cut is at %d", n, at, want[0])
			}
			if at == want[0] {
				want = want[1:]
			}
		}
	})
}
