package table

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

// Summary describes one commit.
type Summary struct {
	Version schemas.Version `json:"version"`
	Time    time.Time       `json:"time"`
	Plan    string          `json:"plan"`
	// Operation is in Delta's words: CREATE TABLE, WRITE, or OPTIMIZE for a pure compaction.
	Operation string `json:"operation"`
	Counts
}

// Counts are what a commit changed, and what the index held after it. Rejects are left out.
type Counts struct {
	// Added and Removed count segments.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// NewRows is the rows added less the rows removed.
	NewRows  int64 `json:"newRows"`
	Rows     int64 `json:"rows"`
	Segments int   `json:"segments"`
}

// History returns up to n of the latest commits, newest first.
func History(ctx context.Context, st store.Store, n int) ([]Summary, error) {
	log, err := listLog(ctx, st, 0)
	if err != nil {
		return nil, err
	} else if log.head() < 0 {
		return nil, noIndex(st)
	}
	var history []Summary
	var child *commitInfo
	for v := log.head(); v >= 0 && len(history) < n; v-- {
		info, err := readInfo(ctx, st, v)
		if errors.Is(err, errBroken) || err == nil && child != nil && !child.follows(info.identity) {
			break // expired
		} else if err != nil {
			return nil, err
		}
		history = append(history, Summary{v, time.UnixMilli(info.Timestamp), info.Plan, info.Operation, info.Counts})
		child = info
	}
	return history, nil
}

// infoBytes holds a commit's first line, and most commits are longer.
const infoBytes = 512

// readInfo reads a commit's first line without the rest, which may be megabytes.
func readInfo(ctx context.Context, st store.Store, v schemas.Version) (*commitInfo, error) {
	name := commitName(v)
	data, err := readStart(ctx, st, name, infoBytes)
	if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && !bytes.Contains(data, []byte("\n")) {
		data, err = st.Read(ctx, name)
	}
	if err != nil {
		return nil, missingIsBroken(st, name, err)
	}
	var first action
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(line, &first); err != nil || first.Info == nil {
		return nil, corrupt(st.Location(name), errNoInfo)
	}
	return first.Info, nil
}

func readStart(ctx context.Context, st store.Store, name string, n int) ([]byte, error) {
	f, err := st.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	data := make([]byte, n)
	return data, errors.Join(f.ReadAt(ctx, data, 0), f.Close())
}

// checkStored makes sure that the log still holds the commit that made s.
func (s *Snapshot) checkStored(ctx context.Context, st store.Store) error {
	info, err := readInfo(ctx, st, s.Version)
	if err == nil && info.identity != s.identity() {
		return fmt.Errorf("%w: %s is another commit", errBroken, st.Location(commitName(s.Version)))
	}
	return err
}
