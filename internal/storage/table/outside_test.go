package table

import (
	"testing"

	"github.com/shapeloom/shapeloom/internal/storage/store"
	"github.com/shapeloom/shapeloom/internal/testing/testenv"
)

func TestCheckpointByDeltaRs(t *testing.T) {
	x, ctx := newIndex(t), t.Context()
	x.run(5)
	testenv.Python(t, "testdata/delta_rs.py", "checkpoint", x.st.Location(""))
	same(t, must(readCheckpoint(ctx, x.st, 5)), x.head())
	x.run(1)
	check(t, x.st.Create(ctx, checkpointName(6), must(x.st.Read(ctx, checkpointName(5)))))
	_, err := Load(ctx, x.st)
	wantError(t, err, ErrCorrupt, "disagrees with its commit")
	check(t, x.st.Delete(ctx, checkpointName(6)))
	x.settle()
}

func TestForeignTables(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, "testdata/delta_rs.py", "foreign", dir)
	for _, name := range []string{"/plain", "/checkpointed"} {
		_, err := Load(t.Context(), store.NewLocal(dir+name))
		wantError(t, err, ErrUnsupported, "shapeloom did not write")
	}
}
