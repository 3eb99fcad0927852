package partitioner

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/shapeloom/shapeloom/internal/engine/job/history"
	"github.com/shapeloom/shapeloom/internal/engine/role"
	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/protocol"
	"github.com/shapeloom/shapeloom/internal/protocol/wire"
	"github.com/shapeloom/shapeloom/internal/transport"
	"github.com/shapeloom/shapeloom/schemas"
)

// rows is a shuffle that notes "cell@offset.row", and is full at limit.
type rows struct {
	got   []string
	limit int
}

func (r *rows) Row(cell manifest.CellID, _ schemas.Box, geometry, rest []byte) error {
	row, _, _ := wire.CutFrame(wire.AppendRow(nil, geometry, rest))
	var origin schemas.Origin
	new(wire.RowDecoder).Start(row, &origin)
	r.got = append(r.got, fmt.Sprintf("%d@%d.%d", cell, origin.Offset, origin.Row))
	return nil
}

func (*rows) Pair(_, _ []byte) error { return errors.New("a pair") }
func (r *rows) full() bool           { return r.limit > 0 && len(r.got) >= r.limit }

// attemptAt maps a record for each value, at its index. "" is a tombstone, and "-" no record.
func attemptAt(t *testing.T, mapper Mapper, out *rows, values ...string) (*protocol.Mapped, error) {
	var fetched transport.Batch
	for offset, value := range values {
		record := transport.Record{Offset: schemas.Offset(offset), Epoch: 3}
		if value != "" {
			record.Value = []byte(value)
		}
		if value != "-" {
			fetched.Records = append(fetched.Records, record)
		}
	}
	west, east := schemas.Plane(), schemas.Plane()
	west.MaxX, east.MinX = 0, 0
	task := &role.Task{Order: &protocol.Order{
		Plan:   protocol.Plan{Source: protocol.Topic{Name: "ships"}, CRS: schemas.LonLat, Settings: manifest.Settings{Format: schemas.Format{Name: "wkt"}}},
		Splits: []schemas.Split{{End: schemas.Offset(len(values)), Again: true}},
		Cells:  []manifest.Cell{{ID: 1, Box: west}, {ID: 2, Box: east}},
	}}
	options := Options{Job: history.Job{}, Mapper: func() Mapper { return mapper }}
	return runMapper(t.Context(), task, options, func(yield func(transport.Batch, error) bool) { yield(fetched, nil) }, out)
}

func TestAnAttemptAccountsForEveryOffset(t *testing.T) {
	var out rows
	m, err := attemptAt(t, BestOverlap{}, &out, "LINESTRING (-1 0, 5 1)", "-", "junk", "", "POINT (0 95)", "POINT EMPTY", "POINT (-1 0)", "-")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(out.got, " "), "2@0.0 -2@2.0 -2@4.0 -1@5.0 1@6.0"; got != want {
		t.Errorf("shuffled %s, want %s", got, want)
	}
	unread := protocol.Unread{Absent: protocol.Offsets{{Start: 1, End: 2}, {Start: 7, End: 8}}, Rejected: protocol.Offsets{{Start: 2, End: 3}, {Start: 4, End: 5}}}
	if m.Read != 6 || m.Mapped != 3 || m.Rejected != 2 || m.Tombstones != 1 || m.Census.Shapes != 4 || m.Census.NotDegrees != 1 ||
		!reflect.DeepEqual(m.Unread, unread) || *m.Epoch != (manifest.Epoch{Leader: 3, End: 7}) || !strings.Contains(m.FirstReject, "offset 2") {
		t.Errorf("%+v", m)
	}
}

func TestAnAttemptStopsAtItsLimit(t *testing.T) {
	m, err := attemptAt(t, BestOverlap{}, &rows{limit: 2}, "POINT (1 1)", "POINT (2 2)", "-", "POINT (3 3)")
	if err != nil || m.Read != 2 || *m.Stopped != 3 || m.Last.End != 2 {
		t.Errorf("%+v, %v", m, err)
	}
}

// failing panics at a record, and notes that it was cleaned up.
type failing struct {
	BestOverlap
	cleaned *bool
}

func (failing) Map(*Context, *schemas.Record) error { panic("ahoy") }

func (f failing) Cleanup(*Context) error {
	*f.cleaned = true
	return nil
}

func TestAMappersPanicNamesItsRecord(t *testing.T) {
	var cleaned bool
	_, err := attemptAt(t, failing{cleaned: &cleaned}, &rows{}, "", "POINT (1 1)")
	if !fault.IsPermanent(err) || !strings.Contains(err.Error(), "topic ships, partition 0, offset 1: panic: ahoy") || !cleaned {
		t.Errorf("got %v, cleaned up: %v", err, cleaned)
	}
}
