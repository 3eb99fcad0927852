package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/internal/render/report"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/storetest"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/partitioner"
	"github.com/shapeloom/shapeloom/producer"
	"github.com/shapeloom/shapeloom/reducer"
	"github.com/shapeloom/shapeloom/schemas"
)

// funcMapper is Identity with the steps that a test replaces.
type funcMapper struct {
	partitioner.Identity
	each    func(*partitioner.Context, *schemas.Record) error
	cleanup func(*partitioner.Context) error
}

func (m funcMapper) Map(c *partitioner.Context, r *schemas.Record) error {
	if m.each == nil {
		return m.Identity.Map(c, r)
	}
	return m.each(c, r)
}

func (m funcMapper) Cleanup(c *partitioner.Context) error {
	if m.cleanup == nil {
		return nil
	}
	return m.cleanup(c)
}

func (m funcMapper) make() partitioner.Mapper { return m }

func TestCountersAndCleanupCountOnce(t *testing.T) {
	w := newWorld(t, 1)
	for i := range 100 {
		w.produce(&kgo.Record{Value: fmt.Appendf(nil, "%d;%d", i, -i/2)})
	}
	var crashed atomic.Bool
	place := func(c *partitioner.Context, x, y float64) error {
		return partitioner.BestOverlap{}.Place(c, &schemas.Shape{Geometry: geometry.AppendPoint(nil, x, y)})
	}
	mapper := funcMapper{
		each: func(c *partitioner.Context, r *schemas.Record) error {
			if r.Offset == 60 && !c.Sampling() && !crashed.Swap(true) {
				panic("once")
			}
			var x, y float64
			if _, err := fmt.Sscanf(string(r.Value), c.Config("pattern"), &x, &y); err != nil {
				return err
			}
			if c.Count("seen", 1); r.Offset%2 == 1 {
				return nil
			}
			return errors.Join(place(c, x, y), place(c, -x, y))
		},
		cleanup: func(c *partitioner.Context) error { return place(c, 0, float64(c.Split().End)/2) },
	}

	// The Mapper runs in a lone partitioner. The other roles know nothing of it.
	lone, others := w.options(), w.options()
	lone.Roles, lone.Mapper = shapeloom.Partitioner, mapper.make
	others.Roles, others.Config = shapeloom.Committer|shapeloom.Reducer, map[string]string{"pattern": "%g;%g"}
	w.start(lone)
	if r := w.mustCatchUp(others); r.Rows != 101 || r.Counters["seen"] != 100 || !crashed.Load() {
		t.Errorf("%+v", r)
	}
	x, err := index.Open(w.ctx, w.index)
	w.must(err)
	defer x.Close()
	if n, err := x.Count(w.ctx, index.Query{Intersects: "POINT(0 50)"}); n != 1 {
		t.Errorf("Cleanup's row is there %d times (%v)", n, err)
	}
	var status strings.Builder
	s, err := w.inspect().Status(w.ctx)
	w.must(err)
	if w.must(report.StatusText(&status, s)); !strings.Contains(status.String(), "seen") {
		t.Errorf("no counter in:\n%s", &status)
	}
	w.verify()

	_, err = w.replay(w.options(), "earliest", "")
	w.mustFail(err, "funcMapper")
}

func TestTheIdentityMapperIndexesAsTheStockOneDoes(t *testing.T) {
	w := newWorld(t, 2)
	w.send(200)
	options := w.options()
	options.Mapper = funcMapper{}.make
	w.mustCatchUp(options)
	w.check()
}

// looper replaces Run, and stops after some records.
type looper struct {
	partitioner.BestOverlap
	most int
}

func (m looper) Run(c *partitioner.Context) error {
	for n := 0; n < m.most && c.Next(); n++ {
		if err := m.Map(c, c.Record()); err != nil {
			return err
		}
	}
	return nil
}

func TestAFailingMapperNamesTheRecordAndCommitsNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.send(10)
	at := func(fail func() error) partitioner.Mapper {
		return funcMapper{each: func(c *partitioner.Context, r *schemas.Record) error {
			if r.Offset == 7 && !c.Sampling() {
				return fail()
			}
			return c.Emit(r.Key, r.Value)
		}}
	}
	options := w.options()
	for cause, mapper := range map[string]partitioner.Mapper{
		"no such ship":     at(func() error { return errors.New("no such ship") }),
		"panic: overboard": at(func() error { panic("overboard") }),
		"Run returned":     looper{most: 7},
	} {
		options.Mapper = func() partitioner.Mapper { return mapper }
		w.mustFail(w.start(options).wait(), cause, w.topic, "partition 0, offset 7")
		if v := w.head().Version; v != 0 {
			t.Fatalf("%s: version %d was committed", cause, v)
		}
	}
	options.Mapper = func() partitioner.Mapper { return looper{most: 100} }
	w.mustCatchUp(options)
	w.check()
}

// crashOnce panics at the end of the first attempt, when its output is in the shuffle topic.
type crashOnce struct {
	partitioner.Mapper
	crashed *atomic.Bool
}

func (m crashOnce) Cleanup(*partitioner.Context) error {
	if !m.crashed.Swap(true) {
		panic("injected")
	}
	return nil
}

func TestStockJobsAreExactUnderCrashes(t *testing.T) {
	t.Parallel()
	var records []schemas.Pair
	counts, shops := map[string]int{}, map[string][]string{}
	for i := range 3000 {
		shop, product := fmt.Sprint("shop", i%97), fmt.Sprintf("a%d \tb%d\r\f\u00a0", i%31, i%7)
		records = append(records, schemas.Pair{Key: []byte(shop), Value: []byte(product)})
		shops[product] = append(shops[product], shop)
		for _, token := range []string{fmt.Sprint("a", i%31), fmt.Sprint("b", i%7), "\u00a0"} {
			counts[token]++
		}
	}
	for name, job := range map[string]struct {
		mapper partitioner.Mapper
		reduce reducer.Func
		keys   int
		want   func(key string) string
	}{
		"token count": {partitioner.TokenCounter{}, reducer.Sum, len(counts), func(k string) string { return fmt.Sprint(counts[k]) }},
		"inverse": {partitioner.Inverse{}, reducer.Group, len(shops), func(k string) string {
			return strings.Join(slices.Sorted(slices.Values(shops[k])), "\t")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var mapperCrashed, reducerCrashed, replyLost atomic.Bool
			options := shapeloom.Options{
				Brokers: testkafka.Brokers(t), Memory: 64 << 10,
				Mapper: func() partitioner.Mapper { return crashOnce{job.mapper, &mapperCrashed} },
			}
			ctx := store.WithWrapper(t.Context(), func(st store.Store) store.Store {
				return storetest.NewFaulty(st, func(op storetest.Op) storetest.Fault {
					if op.Kind == storetest.Write && !replyLost.Swap(true) {
						return storetest.LoseReply
					}
					return storetest.None
				})
			})
			pairs, _, err := shapeloom.MapReduce(ctx, options, func(ctx context.Context, p *producer.Producer) (err error) {
				for _, r := range records {
					err = errors.Join(err, p.Record(ctx, r.Key, r.Value))
				}
				return err
			}, func(key []byte, values iter.Seq[[]byte]) ([]byte, error) {
				if !reducerCrashed.Swap(true) {
					panic("injected")
				}
				return job.reduce(key, values)
			})
			sorted := slices.IsSortedFunc(pairs, func(a, b schemas.Pair) int { return bytes.Compare(a.Key, b.Key) })
			if err != nil || len(pairs) != job.keys || !sorted || !replyLost.Load() {
				t.Fatalf("%d pairs, want %d: %v", len(pairs), job.keys, err)
			}
			for _, pair := range pairs {
				if want := job.want(string(pair.Key)); string(pair.Value) != want {
					t.Errorf("%q: got %s, want %s", pair.Key, pair.Value, want)
				}
			}
		})
	}
}

func TestAFilterThatDropsEverythingIsNotTakenForAWrongFormat(t *testing.T) {
	w := newWorld(t, 1)
	drop := funcMapper{each: func(c *partitioner.Context, r *schemas.Record) error {
		return c.Shapes(r, func(*schemas.Shape) error { return nil })
	}}
	if r, err := w.build(shapeloom.Options{Mapper: drop.make}, w.file("in.csv", "lon,lat\n1,2\n3,x\n")); err != nil || r.Rows != 0 || r.Rejects != 1 {
		t.Errorf("%+v, %v", r, err)
	}
}
