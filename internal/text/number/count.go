package number

import "github.com/dustin/go-humanize"

// Count returns "1 row" or "1,200 rows".
func Count[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
