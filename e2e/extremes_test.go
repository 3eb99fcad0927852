package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/schemas"
)

func TestAShapeThatOutgrowsKafkasLimitAsWKB(t *testing.T) {
	w := newWorld(t, 1)
	w.client = w.newClient(kgo.ProducerBatchCompression(kgo.NoCompression()))
	// 6 bytes a vertex as text, and 16 as WKB.
	line := `{"type":"LineString","coordinates":[` + strings.Repeat("[1,2],[3,4],", 82_000) + "[5,6]]}"
	w.produce(w.feature(0), w.record(0, line), w.feature(0))
	w.mustCatchUp(w.options())
	w.check()
	if len(w.rows()[place{0, 1}].Geometry) < 2<<20 {
		t.Error("the shape is not larger than a shuffle record may be")
	}
}

// sendPoints publishes n packed points, each numbered and padded.
func (w *world) sendPoints(n, padding int, at func(i int) (x, y float64)) {
	w.Helper()
	options := shapeloom.ProduceOptions{Brokers: w.brokers, Topic: w.topic, Pack: true}
	_, err := shapeloom.Produce(w.ctx, options, func(ctx context.Context, p *producer.Producer) (err error) {
		pad := schemas.StringValue(strings.Repeat("x", padding))
		for i := w.sent; i < w.sent+n && err == nil; i++ {
			x, y := at(i)
			err = p.Shape(ctx, &schemas.Shape{
				Geometry:   geometry.AppendPoint(nil, x, y),
				Attributes: []schemas.Attribute{{Name: "n", Value: schemas.IntValue(int64(i))}, {Name: "pad", Value: pad}},
			})
		}
		return err
	})
	w.must(err)
	w.sent += n
}

// checkPoints demands each point that was sent, once and in its place.
func (w *world) checkPoints(at func(i int) (x, y float64)) {
	w.Helper()
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	seen, rows := make([]bool, w.sent), 0
	for row, err := range x.Rows(w.ctx, index.Query{Columns: []string{"n"}}) {
		i := int(row.Attribute("n").Int())
		if px, py := at(i); err != nil || seen[i] || string(row.Geometry) != string(geometry.AppendPoint(nil, px, py)) {
			w.Fatalf("point %d is doubled or has moved (%v)", i, err)
		}
		seen[i] = true
		rows++
	}
	if rows != w.sent {
		w.Fatalf("%d rows, want %d", rows, w.sent)
	}
}

func scattered(i int) (x, y float64) { return float64(i*7919%3571) / 20, float64(i*104729%1777) / 20 }

func heavy(t *testing.T) {
	testenv.Long(t)
	if !testkafka.Embedded() {
		t.Skip("sizes do not depend on the broker or the store")
	}
}

func TestAPlanThatTouchesThousandsOfCells(t *testing.T) {
	heavy(t)
	w := newWorld(t, 2)
	w.sendPoints(36_000, 1000, scattered)
	if r := w.mustCatchUp(w.options()); r.Version != 1 || r.Cells < 2000 {
		t.Errorf("%+v", r)
	}
	w.checkPoints(scattered)
}

func TestAMillionIdenticalPoints(t *testing.T) {
	heavy(t)
	w := newWorld(t, 2)
	same := func(int) (x, y float64) { return 4.9, 52.4 }
	options := w.options()
	options.CellSize = 4 << 20
	for range 10 {
		w.sendPoints(100_000, 0, same)
		w.mustCatchUp(options)
	}
	head := w.head()
	var live int64
	for _, s := range head.Segments {
		live += s.Bytes
		if s.Weight > 2*options.CellSize {
			t.Errorf("a segment weighs %d", s.Weight)
		}
	}
	if len(head.Layout.Cells) != 1 || head.State.Written > 4*live {
		t.Errorf("%d cells, and %d bytes written for %d", len(head.Layout.Cells), head.State.Written, live)
	}
	w.checkPoints(same)
}

func TestABacklogTenTimesTheMemoryBudget(t *testing.T) {
	heavy(t)
	for _, planSize := range []int64{0, 8 << 20} {
		t.Run(fmt.Sprint("plan size ", planSize), func(t *testing.T) {
			w := newWorld(t, 2)
			options := w.options()
			options.Memory, options.CellSize, options.PlanSize = 4<<20, 1<<20, planSize
			w.sendPoints(80_000, 500, scattered)
			r := w.mustCatchUp(options)
			if planSize == 0 && r.Segments <= r.Cells || planSize > 0 && r.Version < 4 {
				t.Errorf("neither did the reducers spill, nor was the backlog cut into plans: %+v", r)
			}
			w.checkPoints(scattered)
		})
	}
}
