package input

import (
	"context"

	"github.com/shapeloom/shapeloom/internal/decode/csv"
)

func (t *text) sendCSV(ctx context.Context) error {
	// Only a stream may be slow. A small file is sampled to its last row.
	if err := t.until(func() bool { return t.size < 0 || len(t.rest) >= readBytes }); err != nil {
		return err
	}
	var header *csv.Header
	var cause error
	err := t.until(func() bool {
		header, cause = csv.FindHeader(csv.Head{Text: t.rest, AtEOF: t.atEOF, Line: t.line}, t.format)
		return cause == nil && header.HasRows() || len(t.rest) >= windowBytes
	})
	if err != nil || isBlank(t.rest) {
		return err
	}
	if cause != nil {
		return cause
	}
	t.format, err = header.Describe(t.format)
	if err != nil {
		return err
	}
	t.advance(header.End)
	return t.sendRows(ctx, header.Rows, header.Blank)
}
