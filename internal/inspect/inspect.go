// Package inspect reports on one version of an index: its status, its files, its
// rejects, and whether it is sound. It only reads, and knows nothing of plans or flags.
package inspect

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/internal/geo/crs"
	"github.com/shapeloom/shapeloom/internal/geo/spatial"
	"github.com/shapeloom/shapeloom/internal/model/typing"
	"github.com/shapeloom/shapeloom/internal/storage/segment"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

// ErrWindow reports a window whose edges are the wrong way round.
var ErrWindow = errors.New("a window's least edges come first; only on a lon/lat index may X1 be above X2, to cross 180 degrees")

// Index is one version of an index, and where it is kept.
type Index struct {
	*table.Snapshot
	Store store.Store
}

// Open loads a version of the index at location: the newest if version is nil.
func Open(ctx context.Context, location string, version *schemas.Version) (x Index, err error) {
	if x.Store, err = store.Open(ctx, location); err != nil {
		return x, err
	}
	if version == nil {
		x.Snapshot, err = table.Load(ctx, x.Store)
	} else {
		x.Snapshot, err = table.LoadVersion(ctx, x.Store, *version)
	}
	return x, err
}

func (x Index) extent() schemas.Box {
	extent := schemas.NoBox()
	for _, s := range x.Segments {
		extent = extent.Union(s.Extent)
	}
	return extent
}

// WriteFiles writes the location of each live segment, one a line. Given a window, it
// leaves out those that can hold no shape that meets it.
func (x Index) WriteFiles(w io.Writer, window *schemas.Box) error {
	var region spatial.Region
	if window != nil {
		space := spatial.Space{Globe: crs.Geographic(x.State.CRS), Extent: x.extent()}
		if window.MinY > window.MaxY || window.MinX > window.MaxX && !space.Globe && !space.Extent.IsEmpty() {
			return ErrWindow
		}
		region = space.Window(*window)
	}
	out := bufio.NewWriter(w)
	for _, s := range x.Segments {
		if region == nil || !s.Extent.IsEmpty() && region.Relate(s.Extent) != spatial.Outside {
			fmt.Fprintln(out, x.Store.Location(s.Path))
		}
	}
	return out.Flush()
}

// rejectLine is a reject as it is printed. Bytes that are not UTF-8 go in the Base64 fields.
type rejectLine struct {
	Place      string         `json:"place,omitempty"`
	Topic      string         `json:"topic"`
	Partition  int32          `json:"partition"`
	Offset     schemas.Offset `json:"offset"`
	Row        int32          `json:"row"`
	Timestamp  string         `json:"timestamp"`
	Reason     string         `json:"reason"`
	Key        *string        `json:"key,omitzero"`
	KeyBase64  string         `json:"keyBase64,omitempty"`
	Data       *string        `json:"data,omitzero"`
	DataBase64 string         `json:"dataBase64,omitempty"`
}

// WriteRejects writes each stored reject as a line of JSON.
func (x Index) WriteRejects(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriter(w)
	write := func(row *schemas.Row) error {
		reject := typing.RejectOf(&row.Shape)
		line := rejectLine{
			Place: reject.Place, Reason: reject.Reason, Topic: x.Settings.Topic, Partition: row.Partition, Offset: row.Offset,
			Row: row.Row, Timestamp: time.UnixMilli(row.Timestamp).UTC().Format(time.RFC3339Nano),
		}
		line.Key, line.KeyBase64 = textOrBase64(row.Key)
		line.Data, line.DataBase64 = textOrBase64(reject.Data)
		return writeJSON(out, line)
	}
	for _, s := range x.Rejects {
		r, err := segment.Open(ctx, x.Store, s)
		if err == nil {
			err = errors.Join(r.Scan(ctx, write), r.Close())
		}
		if err != nil {
			_ = out.Flush() // what was read is good, and err matters more
			return err
		}
	}
	return out.Flush()
}

func textOrBase64(b []byte) (text *string, encoded string) {
	switch {
	case b == nil:
		return nil, ""
	case utf8.Valid(b):
		return new(string(b)), ""
	default:
		return nil, base64.StdEncoding.EncodeToString(b)
	}
}

// writeJSON writes v and a newline, with nothing that a terminal would act on.
func writeJSON[T any](w io.Writer, v T, options ...json.Options) error {
	text, err := json.Marshal(v, append(options, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))...)
	if err == nil {
		_, err = fmt.Fprintln(w, printable(string(text), '\n'))
	}
	return err
}

// printable escapes, as JSON does, each character that does not print, but for one.
func printable(text string, but rune) string {
	out := make([]byte, 0, len(text))
	for _, r := range text {
		if r == but || unicode.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}
