package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/schemas"
)

const (
	logFolder        = "_delta_log"
	commitSuffix     = ".json"
	checkpointSuffix = ".checkpoint.parquet"
	versionDigits    = 20
)

func versionPrefix(v schemas.Version) string {
	return fmt.Sprintf("%s/%0*d", logFolder, versionDigits, v)
}

func commitName(v schemas.Version) string     { return versionPrefix(v) + commitSuffix }
func checkpointName(v schemas.Version) string { return versionPrefix(v) + checkpointSuffix }

// logFile is a commit or a checkpoint.
type logFile struct {
	store.Entry
	version schemas.Version
}

// listing is the log's files, each kind in order of version.
//
// Its newest version is always real: a zombie can recreate only a version that
// clean-up removed, and clean-up removes only what lies before a checkpoint.
type listing struct {
	commits, checkpoints []logFile
}

// listLog lists the log from one version on.
func listLog(ctx context.Context, st store.Store, from schemas.Version) (listing, error) {
	entries, err := st.List(ctx, logFolder, versionPrefix(max(from, 0)))
	return parseListing(entries), err
}

func parseListing(entries []store.Entry) (l listing) {
	for _, e := range entries {
		digits, _, _ := strings.Cut(strings.TrimPrefix(e.Name, logFolder+"/"), ".")
		v, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || v < 0 || len(digits) != versionDigits {
			continue
		}
		switch file := (logFile{e, schemas.Version(v)}); e.Name[len(logFolder)+1+versionDigits:] {
		case commitSuffix:
			l.commits = append(l.commits, file)
		case checkpointSuffix:
			l.checkpoints = append(l.checkpoints, file)
		}
	}
	return l
}

// newest returns the last version among files that is at most limit, or -1.
func newest(files []logFile, limit schemas.Version) schemas.Version {
	for _, f := range slices.Backward(files) {
		if f.version <= limit {
			return f.version
		}
	}
	return -1
}

const anyVersion = schemas.Version(1<<63 - 1)

// head returns the newest version, or -1 if there is none.
func (l listing) head() schemas.Version {
	return max(newest(l.commits, anyVersion), l.lastCheckpoint())
}

func (l listing) lastCheckpoint() schemas.Version { return newest(l.checkpoints, anyVersion) }

// run returns the newest commits that follow one another without a gap.
func (l listing) run() []logFile {
	first := max(len(l.commits)-1, 0)
	for first > 0 && l.commits[first-1].version == l.commits[first].version-1 {
		first--
	}
	return l.commits[first:]
}

// checkpointAfter reports whether clean-up may have reached version v, so that
// its commit file may be a zombie's.
func checkpointAfter(ctx context.Context, st store.Store, v schemas.Version) (bool, error) {
	later, err := listLog(ctx, st, v+1)
	return len(later.checkpoints) > 0, err
}
