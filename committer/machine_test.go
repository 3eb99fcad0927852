package committer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// TestScripts plays each script in testdata. A line is an event, and the indented
// lines under it start the actions that must follow.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.script")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var p *player
			var actions []action
			for i, line := range strings.Split(string(text)+"\nnew", "\n") {
				want, expecting := strings.CutPrefix(line, "    ")
				switch {
				case line == "" || line[0] == '#':
				case expecting && len(actions) == 0:
					t.Fatalf("line %d: no action, want %q", i+1, want)
				case expecting:
					if got := p.describe(actions[0]); !strings.HasPrefix(got, want) {
						t.Fatalf("line %d:\n got %s\nwant %s", i+1, got, want)
					}
					actions = actions[1:]
				case len(actions) > 0:
					t.Fatalf("before line %d: unexpected %s", i+1, p.describe(actions[0]))
				case line == "new":
					p = newPlayer()
				default:
					actions = p.play(strings.Fields(line))
				}
			}
		})
	}
}

// player holds a machine, and an index that has read offsets 0 to 10 of one partition.
type player struct {
	machine
	now    time.Time
	head   *table.Snapshot
	orders map[string]*protocol.Order
	change table.Change
}

func newPlayer() *player {
	plans := 0
	return &player{
		Interval: 10 * time.Second, Deadline: 30 * time.Second, PlanSize: 10_000,
		newID: func() string { plans++; return "p" + strconv.Itoa(plans) },
		now:   time.Unix(0, 0), orders: map[string]*protocol.Order{},
		head: &table.Snapshot{
			Version: 1, Settings: manifest.Settings{TopicID: "id", CellSize: 1 << 20},
			State:    manifest.State{Sources: []manifest.Progress{{End: 10, Epoch: &manifest.Epoch{End: 10}}}},
			Layout:   manifest.Layout{Cells: []manifest.Cell{{ID: 1}}, NextID: 2},
			Segments: []manifest.Segment{{Path: "old", Cell: 1, Rows: 10, Bytes: 500, Weight: 1000, Offsets: manifest.Ranges{0: {End: 10}}}},
		},
	}
}

func (p *player) play(words []string) []action {
	var e event
	switch words[0] {
	case "skip-lost":
		p.SkipLost = true
	case "alarm":
		if p.alarm.After(p.now) {
			p.now = p.alarm
		}
		e = woke{}
	case "surveyed":
		e = p.survey(words[1:])
	case "overruled":
		e = overruled{}
	case "faulted":
		e = faulted{errors.New(words[1])}
	case "committed":
		p.head = &table.Snapshot{Version: p.head.Version + 1, Settings: p.change.Settings, State: p.change.State, Layout: p.change.Layout, Segments: p.head.Segments}
		e = committed{p.head}
	case "wait":
		d, _ := time.ParseDuration(words[1])
		p.now = p.now.Add(d)
	default:
		e = p.report(words)
	}
	return p.handle(p.now, e)
}

func parseRange(text string) (r schemas.Range) {
	_, _ = fmt.Sscanf(text, "%d-%d", &r.Start, &r.End)
	return r
}

func (p *player) survey(words []string) surveyed {
	s := surveyed{room: 1 << 40, head: p.head, source: protocol.Topic{Name: "ships", ID: "id"}, shuffle: protocol.Topic{Name: "shuffle", Partitions: 2}}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "topic":
			s.source.ID = value
		case "room":
			s.room, _ = strconv.ParseInt(value, 10, 64)
		case "orphans":
			s.orphans = true
		case "epoch":
			s.epochEnds = map[int32]schemas.Offset{0: parseRange(value).End}
		case "replay":
			r := parseRange(value)
			s.replay = &Replay{ID: "r", From: map[int32]schemas.Offset{0: r.Start}, To: map[int32]schemas.Offset{0: r.End}}
		default:
			s.held = append(s.held, parseRange(word))
		}
	}
	return s
}

// report reads "KIND PLAN TASK N...".
func (p *player) report(words []string) reported {
	var n [3]int64
	for i, word := range words[2:] {
		n[i], _ = strconv.ParseInt(word, 10, 64)
	}
	r := protocol.Report{Plan: words[1], Phase: p.orders[words[1]].Phase, Task: int(n[0])}
	switch words[0] {
	case "mapped": // rows, and where it stopped short
		r.Phase, r.Mapped = protocol.Mapping, &protocol.Mapped{
			Attempt: "a" + words[3], Read: n[1], Mapped: n[1], Rows: n[1],
			Shuffled: map[int32]protocol.Shuffled{1: {Range: schemas.Range{End: 1}, Values: n[1]}},
		}
		if n[2] > 0 {
			r.Mapped.Stopped = new(schemas.Offset(n[2]))
		}
	case "sealed": // rows from the shuffle, rows written
		r.Sealed = &protocol.Sealed{Values: n[1], Segments: []manifest.Segment{{Cell: 1, Rows: n[2]}}}
		if len(p.orders[words[1]].Plan.Replayed) > 0 {
			r.Sealed.Dropped = n[1]
		}
	case "failed", "panicked":
		r.Failed = &protocol.Failed{Error: words[0], Permanent: words[0] == "panicked"}
	}
	return reported{r}
}

func (p *player) describe(a action) string {
	switch a := a.(type) {
	case survey:
		return fmt.Sprintf("survey at %v", p.now.Sub(time.Unix(0, 0)))
	case announce:
		o := a.order
		p.orders[o.Plan.ID] = o
		text := strings.TrimSpace(fmt.Sprint(o.Phase, " ", o.Plan.ID))
		for _, s := range o.Splits {
			text += fmt.Sprintf(" %d:%d-%d", s.Partition, s.Start, s.End)
		}
		for _, r := range o.Reductions {
			text += fmt.Sprintf(" partition %d rewriting %d", r.Partition, len(r.Rewrites))
		}
		return text + "."
	case commit:
		p.change = a.change
		text := fmt.Sprintf("commit %d +%d -%d", a.base.Version+1, len(a.change.Add), len(a.change.Remove))
		for _, s := range a.change.State.Sources {
			text += fmt.Sprintf(" %d-%d", s.Start, s.End)
			for _, gap := range s.Gaps {
				text += fmt.Sprintf(" gap %d-%d", gap.Start, gap.End)
			}
		}
		return text + ". " + a.change.State.Replay.Refusal
	case warn:
		return "warn " + a.err.Error()
	default:
		return "stop " + a.(stop).err.Error()
	}
}
