// Package report prints what package index finds out about a version: its status, its
// files, its rejects and its faults. It reads no index, and knows nothing of flags.
package report

import (
	"bufio"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shapeloom/shapeloom/index"
	"github.com/shapeloom/shapeloom/internal/text/number"
	"github.com/shapeloom/shapeloom/schemas"
)

// Files writes one location a line.
func Files(w io.Writer, files []string) error {
	out := bufio.NewWriter(w)
	for _, file := range files {
		fmt.Fprintln(out, file)
	}
	return out.Flush()
}

// Faults writes a line for each fault.
func Faults(w io.Writer, faults []error) {
	for _, fault := range faults {
		fmt.Fprintln(w, printable(fault.Error(), ' '))
	}
}

// Sound writes the line for a version that has no fault.
func Sound(w io.Writer, v index.Verification) error {
	_, err := fmt.Fprintf(w, "version %d is sound: %s and %s in %s, %s\n", v.Version,
		number.Count(v.Rows, "row"), number.Count(v.Rejects, "reject"), number.Count(v.Segments, "segment"), size(v.Bytes))
	return err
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

// Rejects writes each reject as a line of JSON. After an error, those before it have been written.
func Rejects(w io.Writer, rejects iter.Seq2[*index.Reject, error]) error {
	out := bufio.NewWriter(w)
	for r, err := range rejects {
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		line := rejectLine{
			Place: r.Place, Reason: r.Reason, Topic: r.Topic, Partition: r.Partition, Offset: r.Offset,
			Row: r.Row, Timestamp: time.UnixMilli(r.Timestamp).UTC().Format(time.RFC3339Nano),
		}
		line.Key, line.KeyBase64 = textOrBase64(r.Key)
		line.Data, line.DataBase64 = textOrBase64(r.Data)
		if err := writeJSON(out, line); err != nil {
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
