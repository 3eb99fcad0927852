package main

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shapeloom/shapeloom/bench/dataset"
	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/geo/geometry"
	"github.com/shapeloom/shapeloom/schemas"
)

type windows []schemas.Box

// reader is a peer that answers queries, from a file that it wrote itself.
type reader struct {
	name, extension string
	// groupRows keeps its row groups small, since it reads whole ones for each window.
	groupRows int
}

var readers = []reader{
	{"duckdb", ".parquet", 16384}, {"sedonadb", ".parquet", 16384}, {"gdal", ".parquet", 4096},
	{name: "flatgeobuf", extension: ".fgb"}, {name: "postgis"},
}

// tally sums up the geometries of an answer, in any order, as peers/common.py does.
type tally struct{ rows, sum uint64 }

func (t *tally) add(wkb []byte) { t.rows, t.sum = t.rows+1, t.sum+uint64(crc32.ChecksumIEEE(wkb)) }

// asker answers one query, and returns how long that took.
type asker func(window schemas.Box, answer *tally) (time.Duration, error)

// time asks about every window. The first half only warms up.
func (all windows) time(ask asker) (result, error) {
	var answer tally
	var times []float64
	for _, window := range all {
		took, err := ask(window, &answer)
		if err != nil {
			return result{}, err
		}
		times = append(times, took.Seconds())
	}
	return result{Seconds: median(times[len(times)/2:]), Answer: fmt.Sprint(answer.rows, answer.sum)}, nil
}

// way is one way of asking shapeloom, on an index in a CRS.
type way struct {
	name string
	crs  schemas.CRS
	time func(ctx context.Context, folder string, all windows) (result, error)
}

func (b *bench) window(ctx context.Context, set dataset.Set) error {
	inside := throughAPI(func(w schemas.Box) index.Query { return index.Query{Window: &w} })
	return b.queries(ctx, set, "window", "warm window", readers, way{ours, schemas.LonLat, inside})
}

// nearest compares planar distances, which is what the peers measure, and shows
// what distances on the globe cost beside them.
func (b *bench) nearest(ctx context.Context, set dataset.Set) error {
	around := throughAPI(func(w schemas.Box) index.Query {
		x, y := w.Center()
		return index.Query{Nearest: &index.Point{X: x, Y: y}, Limit: 10}
	})
	return b.queries(ctx, set, "nearest", "warm 10 nearest", readers,
		way{ours, schemas.Planar, around}, way{ours + ", on the globe", schemas.LonLat, around})
}

func (b *bench) cold(ctx context.Context, set dataset.Set) error {
	return b.queries(ctx, set, "window", "one cold process against a warm window", readers[:1], way{ours, schemas.LonLat, b.throughCommand})
}

func throughAPI(query func(schemas.Box) index.Query) func(context.Context, string, windows) (result, error) {
	return func(ctx context.Context, folder string, all windows) (result, error) {
		x, err := index.Open(ctx, folder)
		if err != nil {
			return result{}, err
		}
		defer x.Close()
		return all.time(func(w schemas.Box, answer *tally) (time.Duration, error) {
			var rows []*index.Row
			start := time.Now()
			for row, err := range x.Rows(ctx, query(w)) {
				if err != nil {
					return 0, err
				}
				rows = append(rows, row)
			}
			took := time.Since(start)
			for _, row := range rows {
				answer.add(row.Geometry)
			}
			return took, nil
		})
	}
}

func (b *bench) throughCommand(ctx context.Context, folder string, all windows) (result, error) {
	return all.time(func(w schemas.Box, answer *tally) (time.Duration, error) {
		start := time.Now()
		out, err := output(command(ctx, b.shapeloom, "query", folder, fmt.Sprintf("--bbox=%v,%v,%v,%v", w.MinX, w.MinY, w.MaxX, w.MaxY)))
		took := time.Since(start)
		if err == nil {
			err = answer.addFeatures(out)
		}
		return took, err
	})
}

func (t *tally) addFeatures(lines []byte) error {
	for line := range bytes.Lines(lines) {
		var feature struct {
			Geometry jsontext.Value `json:"geometry"`
		}
		if err := json.Unmarshal(line, &feature); err != nil {
			return err
		}
		wkb, err := geometry.AppendGeoJSON(nil, feature.Geometry)
		if err != nil {
			return err
		}
		t.add(wkb)
	}
	return nil
}

// queries holds a contest between the first way and the peers. Other ways are shown beside it.
func (b *bench) queries(ctx context.Context, set dataset.Set, action, title string, peers []reader, ways ...way) error {
	all, err := keepJSON(b, fmt.Sprintf("%s-windows-%d-%d", set.ID, b.windows, b.seed), func() (windows, error) {
		boxes, _, err := set.Boxes()
		if err != nil {
			return nil, err
		}
		return dataset.Windows(boxes, b.windows, b.seed), nil
	})
	if err != nil {
		return err
	}
	// shapeloom follows a window across 180 degrees, and the peers do not.
	all = slices.DeleteFunc(all, func(w schemas.Box) bool { return w.MinX <= -180 || w.MaxX >= 180 })
	if len(all) == 0 {
		return errors.New("every window crosses 180 degrees: raise --size or --windows")
	}
	input, err := b.input(set, "parquet")
	if err != nil {
		return err
	}
	var contenders []*contender
	for i, way := range ways {
		folder, err := b.index(ctx, set, way.crs)
		if err != nil {
			return err
		}
		contenders = append(contenders, querier(way.name, folder, func() (result, error) { return way.time(ctx, folder, all) }))
		contenders[i].aside = i > 0
	}
	for _, peer := range peers {
		if !b.wants(peer.name) {
			continue
		}
		path, err := b.keep(set.ID+"-"+peer.name+peer.extension, fmt.Sprint(peer), func(path string) error {
			_, err := b.ask(ctx, peer.name, job{Action: "build", Set: set, Input: input, Output: path, GroupRows: peer.groupRows})
			return err
		})
		if err != nil {
			return err
		}
		contenders = append(contenders, querier(peer.name, path, func() (result, error) {
			return b.ask(ctx, peer.name, job{Action: action, Set: set, Input: path, Windows: all})
		}))
	}
	if !b.prepare {
		b.contest(ctx, title+", "+set.ID, "", contenders)
	}
	return nil
}

// index builds an index for queries to read, once in a run.
func (b *bench) index(ctx context.Context, set dataset.Set, crs schemas.CRS) (string, error) {
	input, err := b.input(set, "csv")
	if err != nil || b.prepare {
		return "", err
	}
	folder := filepath.Join(b.scratch, set.ID+"-"+string(crs))
	_, err = os.Stat(folder)
	if err != nil {
		_, err = b.runOurs(ctx, "build", input, "-o", folder, "--crs", string(crs))
	}
	return folder, err
}

// querier is a contender that reads path.
func querier(name, path string, run func() (result, error)) *contender {
	return &contender{name: name, run: func(bool) (result, error) {
		size, err := readAll(path)
		if err != nil {
			return result{}, err
		}
		r, err := run()
		r.Peak = 0
		if r.Bytes == 0 {
			r.Bytes = size
		}
		return r, err
	}}
}
