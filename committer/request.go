package committer

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/shapeloom/shapeloom/internal/model/manifest"
	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/storage/table"
	"github.com/shapeloom/shapeloom/schemas"
)

const replaysFolder = "_replays"

// Replay asks for a range's rows and rejects to be derived again. It travels
// through the store, so that whichever committer leads makes it one of its plans.
type Replay struct {
	ID   string                   `json:"id"`
	From map[int32]schemas.Offset `json:"from"`
	// To defaults, for each partition, to where the index ends when the plan is cut.
	To map[int32]schemas.Offset `json:"to,omitempty"`
	// AllowCompacted and AllowRejects let rows go whose records are absent, or now rejected.
	AllowCompacted bool `json:"allowCompacted,omitzero"`
	AllowRejects   bool `json:"allowRejects,omitzero"`
	// Settings has the corrections to use from now on, and the
	// Mapper that the requester expects to do the work.
	Settings manifest.Settings `json:"settings"`
}

func replayPath(id string) string { return path.Join(replaysFolder, id+".json") }

// Submit queues the request. Its outcome appears in the index's State.
func (r *Replay) Submit(ctx context.Context, st store.Store) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return st.Replace(ctx, replayPath(r.ID), body)
}

// Withdraw removes the request. A plan already cut for it may still commit.
func (r *Replay) Withdraw(ctx context.Context, st store.Store) error {
	return st.Delete(ctx, replayPath(r.ID))
}

// nextReplay returns an open request, and removes those that have an outcome.
func nextReplay(ctx context.Context, st store.Store, head *table.Snapshot) (next *Replay, err error) {
	entries, err := st.List(ctx, replaysFolder, "")
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return a.Modified.Compare(b.Modified) })
	for _, entry := range entries {
		id, ours := strings.CutSuffix(path.Base(entry.Name), ".json")
		switch {
		case ours && head.State.Outcome(id) != nil:
			err = st.Delete(ctx, entry.Name)
		case ours && next == nil:
			next, err = readReplay(ctx, st, entry.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return next, nil
}

func readReplay(ctx context.Context, st store.Store, name string) (r *Replay, err error) {
	body, err := st.Read(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // withdrawn
	}
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", st.Location(name), err)
	}
	return r, nil
}
