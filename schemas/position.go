package schemas

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Position is a place in a topic. The zero Position is unset.
type Position struct {
	text    string
	time    time.Time
	offsets map[int32]Offset
}

// Earliest is the oldest record that each partition still holds.
func Earliest() Position { return Position{text: "earliest"} }

// Latest is the end of each partition.
func Latest() Position { return Position{text: "latest"} }

// AtTime is each partition's first record with a timestamp at or after t.
func AtTime(t time.Time) Position { return Position{text: t.Format(time.RFC3339Nano), time: t} }

// AtOffsets is an offset in each of some partitions.
func AtOffsets(offsets map[int32]Offset) Position {
	var parts []string
	for _, partition := range slices.Sorted(maps.Keys(offsets)) {
		parts = append(parts, fmt.Sprintf("%d:%d", partition, offsets[partition]))
	}
	return Position{text: strings.Join(parts, ","), offsets: maps.Clone(offsets)}
}

// ParsePosition reads "earliest", "latest", an RFC 3339 time, or "0:120,1:75".
func ParsePosition(text string) (Position, error) {
	if lower := strings.ToLower(text); lower == "earliest" || lower == "latest" {
		return Position{text: lower}, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return AtTime(t), nil
	}
	offsets := map[int32]Offset{}
	for part := range strings.SplitSeq(text, ",") {
		left, right, _ := strings.Cut(strings.TrimSpace(part), ":")
		partition, badPartition := strconv.ParseUint(left, 10, 31)
		offset, badOffset := strconv.ParseUint(right, 10, 63)
		if badPartition != nil || badOffset != nil {
			return Position{}, fmt.Errorf("%q is not a position: give earliest, latest, "+
				"a time with its zone such as 2026-01-31T12:00:00Z, or partition:offset pairs such as 0:120,1:75", text)
		}
		if _, twice := offsets[int32(partition)]; twice {
			return Position{}, fmt.Errorf("%q names partition %d twice", text, partition)
		}
		offsets[int32(partition)] = Offset(offset)
	}
	return AtOffsets(offsets), nil
}

func (p Position) String() string { return p.text }

// IsZero reports whether p is unset.
func (p Position) IsZero() bool { return p.text == "" }

// Or returns p, or other if p is unset.
func (p Position) Or(other Position) Position {
	if p.IsZero() {
		return other
	}
	return p
}

// IsLatest reports whether p is Latest.
func (p Position) IsLatest() bool { return p.text == "latest" }

// Time returns the time of a position made by AtTime.
func (p Position) Time() (time.Time, bool) { return p.time, !p.time.IsZero() }

// Offsets returns the offsets of a position made by AtOffsets, and else nil.
func (p Position) Offsets() map[int32]Offset { return p.offsets }

// MarshalText returns p as ParsePosition reads it.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.text), nil }

// UnmarshalText is ParsePosition. Empty text unsets p.
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p = (Position{})
	if len(text) > 0 {
		*p, err = ParsePosition(string(text))
	}
	return err
}
