package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/reprise-stream/reprise/internal/backoff"
)

const redrawEvery = 250 * time.Millisecond

// columnsOf returns the width of a terminal that can redraw a line, or else 0.
func columnsOf(file *os.File) int {
	columns, _, err := term.GetSize(int(file.Fd()))
	switch {
	case err != nil || os.Getenv("TERM") == "dumb":
		return 0
	case columns == 0:
		return 80
	}
	return columns
}

// A progress is one line on a terminal that says how long work has taken, and how far it
// is. Work that ends at once shows nothing.
type progress struct {
	detail atomic.Pointer[string]
	// stop erases the line. It may be called again.
	stop func()
}

func (p *progress) say(detail string) { p.detail.Store(&detail) }

// showProgress runs each watcher until stop, but only on a terminal.
func (a *app) showProgress(ctx context.Context, doing string, watchers ...func(context.Context, *progress)) *progress {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	p := &progress{stop: func() {
		cancel()
		running.Wait()
	}}
	if a.columns > 0 {
		running.Go(func() { a.draw(ctx, doing, p) })
		for _, watch := range watchers {
			running.Go(func() { watch(ctx, p) })
		}
	}
	return p
}

func (a *app) draw(ctx context.Context, doing string, p *progress) {
	const erase = "\r\x1b[K"
	began, drawn := time.Now(), false
	for backoff.Sleep(ctx, redrawEvery) {
		line := fmt.Sprintf("%s, %v", doing, time.Since(began).Truncate(time.Second))
		if detail := p.detail.Load(); detail != nil {
			line += ": " + *detail
		}
		// A line that wraps could not be erased.
		_, _ = fmt.Fprintf(a.stderr, "%s%.*s", erase, a.columns-1, plain(line))
		drawn = true
	}
	if drawn {
		_, _ = fmt.Fprint(a.stderr, erase)
	}
}
