package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"time"
)

const ours = "shapeloom"

// result is one run of one tool. What was not measured is zero.
type result struct {
	Seconds float64 `json:"seconds"`
	// Process is Seconds with the start of the process, which a peer's own clock leaves out.
	Process float64 `json:"-"`
	Peak    int64   `json:"-"`
	Bytes   int64   `json:"bytes"`
	// Answer is the number of rows and a checksum of them.
	Answer string `json:"answer"`
}

// contender is one tool in a contest. first is true for the run that must give an Answer.
type contender struct {
	name string
	run  func(first bool) (result, error)
	// aside marks a row that is there for scale: it is not a peer, and its answer differs.
	aside bool
	// everyRound has it repeated however slow it is.
	everyRound bool

	results []result
	failed  bool
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (c *contender) seconds() float64 { return c.median(func(r result) float64 { return r.Seconds }) }

func (c *contender) process() float64 { return c.median(func(r result) float64 { return r.Process }) }

func (c *contender) median(of func(result) float64) float64 {
	if c.failed || len(c.results) == 0 {
		return math.NaN()
	}
	var all []float64
	for _, r := range c.results {
		all = append(all, of(r))
	}
	return median(all)
}

// contest runs the contenders in turns, shapeloom first, and prints their table.
// Each must give the answer want or, if that is empty, the same as the first.
func (b *bench) contest(ctx context.Context, title, want string, contenders []*contender) {
	for round := range b.repeats {
		fastest := math.Inf(1)
		for _, c := range contenders[1:] {
			if !c.aside && c.seconds() < fastest {
				fastest = c.seconds()
			}
		}
		for i, c := range contenders {
			if c.failed || i > 0 && !c.everyRound && c.seconds() > 1.3*fastest || ctx.Err() != nil {
				continue
			}
			settle()
			r, err := c.run(round == 0)
			c.failed = err != nil
			if c.failed {
				b.fault(fmt.Errorf("%s: %s failed: %w", title, c.name, err))
				continue
			}
			log.Printf("%s: %s took %s", title, c.name, duration(r.Seconds))
			c.results = append(c.results, r)
		}
	}
	for _, c := range contenders {
		if want == "" && !c.aside && len(c.results) > 0 {
			want = c.results[0].Answer
		}
	}
	b.report(title, want, contenders)
}

func (b *bench) report(title, want string, contenders []*contender) {
	fmt.Printf("\n### %s\n\n| tool | median | ratio | with start-up | runs | peak memory | size | rows |\n", title)
	fmt.Println("| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- |")
	for _, c := range contenders {
		if math.IsNaN(c.seconds()) {
			fmt.Printf("| %s | failed | | | | | | |\n", c.name)
			continue
		}
		first, peak := c.results[0], int64(0)
		for _, r := range c.results {
			peak = max(peak, r.Peak)
		}
		rows, _, _ := strings.Cut(first.Answer, " ")
		if !c.aside && first.Answer != want {
			rows += ", **disagrees**"
			b.fault(fmt.Errorf("%s: %s answered %q, not %q", title, c.name, first.Answer, want))
		}
		whole := ""
		if ours := contenders[0].process(); ours > 0 && c.process() > 0 {
			whole = fmt.Sprintf("%.2f", c.process()/ours)
		}
		fmt.Printf("| %s | %s | %.2f | %s | %d | %s | %s | %s |\n", c.name, duration(c.seconds()),
			c.seconds()/contenders[0].seconds(), whole, len(c.results), mebibytes(peak), mebibytes(first.Bytes), rows)
	}
}

func duration(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", seconds)
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", seconds*1e3)
	default:
		return fmt.Sprintf("%.3f ms", seconds*1e3)
	}
}

func mebibytes(n int64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}
