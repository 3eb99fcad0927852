// Package manifest defines what an index records about itself: its settings, its
// progress through the source, its cells and its segments. Package table stores these,
// and their JSON is part of the stored format.
package manifest

import (
	"time"

	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/schemas"
)

// FormatVersion is the version of the stored format that this code writes.
const FormatVersion = 1

// Settings are fixed when an index is created and kept in its log, so that no
// two roles can disagree. Only a replay changes Format, Registry, CRS, Types and Config.
type Settings struct {
	// ID names the index, and its topics and groups.
	ID string `json:"id"`
	// Topic and TopicID bind the index to one incarnation of its source topic.
	Topic   string `json:"topic"`
	TopicID string `json:"topicId"`
	// Built marks an index made from files, whose source topic is gone.
	Built  bool           `json:"built,omitempty"`
	Format schemas.Format `json:"format"`
	// Registry is the Schema Registry's URL, without credentials.
	Registry string `json:"registry,omitempty"`
	// CRS is what the user asked for. State holds the one in force.
	CRS      schemas.CRS `json:"crs,omitempty"`
	CellSize int64       `json:"cellSize"`
	// Types are the column types that the user asked for.
	Types typing.Types `json:"types,omitempty"`
	// MinCells is how many cells the first layout has even if fewer would do.
	MinCells int `json:"minCells,omitzero"`
	// Layout names the method that plans the first cells.
	Layout string `json:"layout"`
	// Retention is DefaultRetention if zero. A committer may be told to change it.
	Retention Duration `json:"retention,omitzero"`
	// From is where the index was told to start, if it was.
	From string `json:"from,omitempty"`
	// Until is where the replay that created the index was to end, so that running
	// it again finishes it.
	Until map[int32]schemas.Offset `json:"until,omitempty"`
	// Mapper is the Go type of the custom Mapper that has worked on the index, if
	// one has. The stock Mapper then refuses to.
	Mapper string `json:"mapper,omitempty"`
	// Config is handed to the Mapper.
	Config map[string]string `json:"config,omitempty"`
}

// Correct takes from wanted the settings that a replay may change.
func (s *Settings) Correct(wanted Settings) {
	s.Format, s.Registry, s.CRS, s.Types, s.Config = wanted.Format, wanted.Registry, wanted.CRS, wanted.Types, wanted.Config
	s.Retention = wanted.Retention
}

// State is what an index has taken from its source, as of one version.
type State struct {
	// Plan is the id of the plan that made this version.
	Plan string `json:"plan"`
	// Sources has one entry for each source partition, in order.
	Sources []Progress `json:"sources"`
	// Records counts the source records read, tombstones included.
	Records    int64 `json:"records"`
	Tombstones int64 `json:"tombstones"`
	// Counters are the Mapper's, summed over accepted attempts.
	Counters map[string]int64 `json:"counters,omitempty"`
	// CRS is Undeclared until the first shapes settle it.
	CRS     schemas.CRS    `json:"crs,omitempty"`
	Columns typing.Columns `json:"columns"`
	// Census is what the CRS and the columns were chosen by.
	Census typing.Census `json:"census,omitzero"`
	// Settled is set once the index has outgrown choosing them again.
	Settled bool `json:"settled,omitzero"`
	// Unreadable counts the records rejected in the plans since the last that could read one.
	Unreadable int64 `json:"unreadable,omitzero"`
	// Written counts the bytes of all segments ever committed.
	Written int64 `json:"written"`
	// Replay is the outcome of the last replay, and Earlier has a few before it,
	// for a requester that is slow to look.
	Replay  ReplayOutcome   `json:"replay,omitzero"`
	Earlier []ReplayOutcome `json:"earlier,omitempty"`
}

// Outcome returns that of the replay with that id, or nil if it has none yet.
func (s *State) Outcome(id string) *ReplayOutcome {
	for _, outcome := range append([]ReplayOutcome{s.Replay}, s.Earlier...) {
		if outcome.ID == id {
			return &outcome
		}
	}
	return nil
}

// AddOutcome records how a replay ended.
func (s *State) AddOutcome(outcome ReplayOutcome) {
	const kept = 7
	if s.Replay.ID != "" {
		s.Earlier = append([]ReplayOutcome{s.Replay}, s.Earlier[:min(len(s.Earlier), kept-1)]...)
	}
	s.Replay = outcome
}

// Progress is the part of one source partition that an index holds.
type Progress struct {
	schemas.Range
	// Gaps are ranges that retention deleted unread, and that the user chose to skip.
	Gaps []schemas.Range `json:"gaps,omitempty"`
	// Epoch is the leader epoch of the last record read, by which a truncated
	// log is told from the one that was indexed. Nil if none was read.
	Epoch *Epoch `json:"epoch,omitempty"`
	// Last identifies the last record read, for brokers without topic ids or epochs.
	Last Fingerprint `json:"last,omitzero"`
}

// Fingerprint identifies the record just before the offset End. The zero value is none.
type Fingerprint struct {
	End schemas.Offset `json:"end"`
	// CRC is the CRC-32C of its timestamp (milliseconds, 8 bytes, big-endian), key and value.
	CRC uint32 `json:"crc"`
}

// Epoch says that a partition's log ran at least up to End in one leader epoch.
type Epoch struct {
	Leader int32          `json:"leader"`
	End    schemas.Offset `json:"end"`
}

// ReplayOutcome tells the process that asked for a replay how it ended.
type ReplayOutcome struct {
	ID string `json:"id"`
	// Rows and Rejects count what the replayed range gave.
	Rows    int64 `json:"rows"`
	Rejects int64 `json:"rejects"`
	// Refusal is why nothing was replayed, or empty.
	Refusal string `json:"refusal,omitempty"`
}

// DefaultRetention is how long a version stays readable after the next one replaces it.
const DefaultRetention = time.Hour

// Duration is a time.Duration that is stored as text, such as "1h0m0s".
type Duration time.Duration

// MarshalText returns d as time.ParseDuration reads it.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reverses MarshalText.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
