package shapeloom

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/shapeloom/shapeloom/internal/decode"
	"github.com/shapeloom/shapeloom/internal/decode/registry"
	"github.com/shapeloom/shapeloom/internal/geo/cells"
	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/master"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
	"github.com/shapeloom/shapeloom/schemas"
)

// ErrOptions marks options that are wrong whatever the index and the topic hold.
var ErrOptions = errors.New("bad options")

type optionsError struct{ error }

func (optionsError) Is(target error) bool { return target == ErrOptions }

func badOptions(format string, args ...any) error { return optionsError{fmt.Errorf(format, args...)} }

// prepare checks the options and fills in their defaults.
func (o Options) prepare(call string) (_ Options, err error) {
	if err := o.checkUsed(call); err != nil {
		return o, err
	}
	switch {
	case o.Index == "" && call != "MapReduce":
		return o, badOptions("no index is named")
	case o.CellSize != 0 && o.CellSize < MinCellSize:
		return o, badOptions("a cell size of %d bytes is below the least, 16KiB", o.CellSize)
	case o.Layout != "" && !slices.Contains(cells.Methods(), o.Layout):
		return o, badOptions("unknown layout %q: choose one of %s", o.Layout, strings.Join(cells.Methods(), ", "))
	case store.IsURL(o.Cells):
		return o, badOptions("--cells reads only local files: download %s first", o.Cells)
	case o.Layout != "" && o.Cells != "":
		return o, badOptions("give a layout or cells, not both")
	case min(o.Interval, o.Retention, o.SessionTimeout, o.Deadline) < 0, min(o.PlanSize, o.Memory, int64(o.ShufflePartitions)) < 0:
		return o, badOptions("no size, count or duration may be negative")
	}
	if err := kafka.CheckTopicName(o.Topic); o.Topic != "" && err != nil {
		return o, optionsError{err}
	}
	if err := o.Input.Validate(); err != nil {
		return o, optionsError{err}
	}
	if o.CRS != schemas.Undeclared {
		o.CRS, err = crs.Parse(string(o.CRS))
		if err != nil {
			return o, optionsError{err}
		}
	}
	o.Input.Format.CRS = cmp.Or(o.Input.Format.CRS, o.CRS)
	return o.withDefaults(), nil
}

// checkUsed refuses an option that call would ignore.
func (o Options) checkUsed(call string) error {
	for field, value := range reflect.ValueOf(o).Fields() {
		calls := strings.Fields(field.Tag.Get("for"))
		if len(calls) > 0 && !slices.Contains(calls, call) && !value.IsZero() {
			return badOptions("%s does not use Options.%s, which is for %s", call, field.Name, strings.Join(calls, " and "))
		}
	}
	return nil
}

// newSettings returns those of a new index, but for its topic.
func (o Options) newSettings() (manifest.Settings, manifest.Layout, error) {
	settings, err := o.overlay(manifest.Settings{ID: manifest.NewID(), CellSize: DefaultCellSize, Layout: cells.Default})
	if o.CellSize == 0 {
		settings.MinCells = 16 // so that a modest input keeps the reducers busy too
	}
	if err != nil || o.Cells == "" {
		return settings, manifest.Layout{}, err
	}
	layout, err := readCells(o.Cells)
	return settings, layout, err
}

func readCells(path string) (layout manifest.Layout, err error) {
	file, err := os.Open(path)
	if err != nil {
		return layout, err
	}
	defer file.Close()
	lines, err := master.Read(file)
	if err == nil {
		layout, err = cells.FromMaster(lines)
	}
	if err != nil {
		return layout, fmt.Errorf("%s: %w", path, err)
	}
	return layout, nil
}

// checkCells makes sure that Options.Cells, if given, are an index's own.
func (o Options) checkCells(stored manifest.Layout) error {
	if o.Cells == "" {
		return nil
	}
	layout, err := readCells(o.Cells)
	if err == nil && !slices.Equal(layout.Cells, stored.Cells) {
		err = fmt.Errorf("the index has other cells than %s: leave it out, or make a new index", o.Cells)
	}
	return err
}

// overlay returns s with each setting that the options give in its place.
func (o Options) overlay(s manifest.Settings) (manifest.Settings, error) {
	s.Topic, s.CRS = cmp.Or(o.Topic, s.Topic), cmp.Or(o.CRS, s.CRS)
	s.CellSize, s.Layout = cmp.Or(o.CellSize, s.CellSize), cmp.Or(o.Layout, s.Layout)
	s.Retention = cmp.Or(manifest.Duration(o.Retention), s.Retention)
	if len(o.Config) > 0 {
		s.Config = o.Config
	}
	urls, _, err := registry.CutCredentials(o.Registry)
	if err != nil {
		return s, badOptions("--registry: %w", err)
	}
	s.Registry = cmp.Or(urls, s.Registry)
	s.Types = overlayTypes(s.Types, o.Types)
	s.Format.Name = cmp.Or(s.Format.Name, "geojson")
	if o.Format.Name != "" && o.Format.Name != s.Format.Name {
		s.Format = schemas.Format{}
	}
	for _, option := range slices.Concat(o.Unset, displaced(o.Format)) {
		if err := unset(&s.Format, option); err != nil {
			return s, err
		}
	}
	// Format leaves its unset fields out of JSON, which makes this a merge.
	s.Format.Columns = slices.Clone(s.Format.Columns)
	given, err := json.Marshal(o.Format)
	if err == nil {
		err = json.Unmarshal(given, &s.Format)
	}
	if err == nil {
		_, err = decode.New(s.Format, decode.Options{Registry: s.Registry})
	}
	if err != nil {
		return s, optionsError{err}
	}
	return s, nil
}

func overlayTypes(stored, given typing.Types) typing.Types {
	types := typing.Types(maps.Collect(maps.All(stored)))
	maps.Copy(types, given)
	maps.DeleteFunc(types, func(_ string, k schemas.Kind) bool { return k == schemas.Null })
	if len(types) == 0 {
		return nil
	}
	return types
}

// displaced names the options that cannot stand beside those given.
func displaced(given schemas.Format) []string {
	if given.Geometry+given.LatLon+given.LonLat != "" {
		return []string{"geometry", "latlon", "lonlat", "x", "y", "z"}
	}
	if given.X+given.Y != "" {
		return []string{"geometry", "latlon", "lonlat"}
	}
	return nil
}

func unset(f *schemas.Format, option string) error {
	field := reflect.ValueOf(f).Elem().FieldByNameFunc(func(name string) bool {
		return name != "Name" && strings.EqualFold(name, strings.ReplaceAll(option, "-", ""))
	})
	if !field.IsValid() {
		return badOptions("%q is not an option of a format, so it cannot be unset", option)
	}
	field.SetZero()
	return nil
}

// disagreement names the first setting in which wanted differs from stored.
func disagreement(stored, wanted manifest.Settings) error {
	const replay = "leave it out, or change it with replay"
	const fixed = "leave it out, or make a new index"
	// It changes no stored row, so it needs no replay.
	stored.Format.PlanarEdges = wanted.Format.PlanarEdges
	switch {
	case wanted.Topic != stored.Topic:
		return fmt.Errorf("the index follows topic %s, not %s: %s", stored.Topic, wanted.Topic, fixed)
	case wanted.CellSize != stored.CellSize:
		return fmt.Errorf("the index's cell size is %s, not %s: %s", humanize.IBytes(uint64(stored.CellSize)), humanize.IBytes(uint64(wanted.CellSize)), fixed)
	case wanted.Layout != stored.Layout:
		return fmt.Errorf("the index's layout is %s, not %s: %s", stored.Layout, wanted.Layout, fixed)
	case !reflect.DeepEqual(wanted.Format, stored.Format):
		was, _ := json.Marshal(stored.Format)
		is, _ := json.Marshal(wanted.Format)
		return fmt.Errorf("the index's format is %s, not %s: %s", was, is, replay)
	case wanted.Registry != stored.Registry:
		return fmt.Errorf("the index's registry is %q, not %q: %s", stored.Registry, wanted.Registry, replay)
	case wanted.CRS != stored.CRS:
		return fmt.Errorf("the index was not made with the CRS %.40s: %s", wanted.CRS, replay)
	case !maps.Equal(wanted.Types, stored.Types):
		was, _ := json.Marshal(stored.Types, json.Deterministic(true))
		return fmt.Errorf("the index's declared types are %s, and --type asks for others: %s", was, replay)
	case !reflect.DeepEqual(wanted.Config, stored.Config):
		return fmt.Errorf("the index has another Config: %s", replay)
	}
	return nil
}
