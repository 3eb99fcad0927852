package typing

import (
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/schemas"
)

// The columns that every segment has beside the user's attributes.
const (
	GeometryColumn  = "geometry"
	BoxColumn       = "bbox"
	ExtraColumn     = "_extra"
	KeyColumn       = "_key"
	PartitionColumn = "_partition"
	OffsetColumn    = "_offset"
	TimestampColumn = "_timestamp"
	RowColumn       = "_row"
)

// SystemColumn is a column of ours that follows the attributes.
type SystemColumn struct {
	Name string
	Type schemas.Kind
	// Narrow marks an Int that is stored in 32 bits.
	Narrow bool
}

// SystemColumns are in their stored order: _extra, and then the row's origin.
var SystemColumns = [...]SystemColumn{
	{Name: ExtraColumn, Type: schemas.JSON},
	{Name: KeyColumn, Type: schemas.Bytes},
	{Name: PartitionColumn, Type: schemas.Int, Narrow: true},
	{Name: OffsetColumn, Type: schemas.Int},
	{Name: TimestampColumn, Type: schemas.Time},
	{Name: RowColumn, Type: schemas.Int, Narrow: true},
}

// Rename returns the first of name_1, name_2... that is not taken, and its number.
// A caller that meets one name many times passes the last number as after.
func Rename(name string, after int, taken func(string) bool) (free string, n int) {
	for n = after + 1; ; n++ {
		free = name + "_" + strconv.Itoa(n)
		if !taken(free) {
			return free, n
		}
	}
}

// readersOwn are the columns that Arrow's datasets and Delta's readers add to a table.
// They fail on one that has the name already.
var readersOwn = []string{
	"__filename", "__fragment_index", "__batch_index", "__last_in_fragment",
	"_change_type", "_commit_version", "_commit_timestamp",
}

// namer hands out column names that differ in more than letter case.
type namer map[string]bool

func newNamer(columns Columns) namer {
	taken := namer{"": true, GeometryColumn: true, BoxColumn: true}
	for _, c := range SystemColumns {
		taken[c.Name] = true
	}
	for _, name := range readersOwn {
		taken[name] = true
	}
	for _, c := range columns {
		taken[strings.ToLower(c.Name)] = true
	}
	return taken
}

func (n namer) has(name string) bool { return n[strings.ToLower(name)] }

// name returns a field's column name. A NUL would end it in Arrow's C interface.
func (n namer) name(field string) string {
	name := strings.ReplaceAll(field, "\x00", "_")
	if n.has(name) {
		name, _ = Rename(name, 0, n.has)
	}
	n[strings.ToLower(name)] = true
	return name
}

// ColumnNames returns a name for each field that outside readers can take. Those that
// kept picks are ours, and stay as they are; any other field keeps its name if it can.
func ColumnNames(fields []string, kept func(i int) bool) []string {
	n, names := newNamer(nil), make([]string, len(fields))
	for i, field := range fields {
		if kept(i) {
			names[i], n[strings.ToLower(field)] = field, true
		}
	}
	for i, field := range fields {
		if !kept(i) && !n.has(field) && !strings.Contains(field, "\x00") {
			names[i] = n.name(field)
		}
	}
	for i, field := range fields {
		if names[i] == "" {
			names[i] = n.name(field)
		}
	}
	return names
}
