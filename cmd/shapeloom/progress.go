package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/shapeloom/shapeloom"
	"github.com/shapeloom/shapeloom/schemas"
)

// progress shows one bar for each step in turn, if it has a terminal.
type progress struct {
	terminal io.Writer

	mu   sync.Mutex
	step string
	bar  *progressbar.ProgressBar
}

func newProgress(w io.Writer) *progress {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progress{terminal: w}
	}
	return &progress{}
}

func (p *progress) show(step string, done, total int64) {
	if p.terminal == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if total == 0 {
		total = -1 // a spinner
	}
	if step != p.step {
		p.erase()
		p.step, p.bar = step, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetDescription(fmt.Sprintf("%-6s", step)),
			progressbar.OptionShowBytes(step == "read"),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done)
}

func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
}

func (p *progress) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// summarize says what a bounded command did, and returns errRejected if it stored rejects.
func summarize(w io.Writer, index string, r shapeloom.Result, took time.Duration) error {
	fmt.Fprintf(w, "Indexed %s in %v. %s is at version %d: %s in %s and %s, %s.\n",
		count(r.NewRows, "row"), took.Round(10*time.Millisecond), index, r.Version,
		count(r.Rows, "row"), count(int64(r.Cells), "cell"), count(int64(r.Segments), "segment"), humanize.IBytes(uint64(r.Bytes)))
	for _, name := range slices.Sorted(maps.Keys(r.Counters)) {
		fmt.Fprintf(w, "  %s: %s\n", name, humanize.Comma(r.Counters[name]))
	}
	if r.CRS == schemas.Planar {
		fmt.Fprintln(w, "The index has no CRS, and takes its coordinates as planar. If they have one, pass --crs; if they are degrees, check that the longitude is x.")
	}
	if r.NewRejects <= 0 {
		return nil
	}
	fmt.Fprintf(w, "Stored %s that could not be indexed: see 'shapeloom rejects %s'.\n", count(r.NewRejects, "reject"), index)
	return errRejected
}
