package field

import (
	"cmp"
	"strconv"

	"github.com/shapeloom/shapeloom/internal/model/typing"
)

// DistinctNames gives a table's blank name its position, as in column_3, and a
// repeated name a suffix, as in name_1. The first column of a name keeps it.
func DistinctNames(names []string) []string {
	taken := map[string]bool{}
	for _, name := range names {
		taken[name] = true
	}
	distinct := make([]string, len(names))
	suffixes := map[string]int{} // the last one of each name that a column has
	for i, given := range names {
		base := cmp.Or(given, "column_"+strconv.Itoa(i+1))
		name := base
		suffix, repeated := suffixes[base]
		if repeated || given == "" && taken[base] {
			name, suffix = typing.Rename(base, suffix, func(name string) bool { return taken[name] })
		}
		distinct[i], taken[name], suffixes[base] = name, true, suffix
	}
	return distinct
}
