package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"

	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql"
)

const firstPrompt = "sql> "

// A lineReader shows a prompt, and returns what is typed after it.
type lineReader func(prompt string) (string, error)

// prompt runs each input, up to a line that ends with a semicolon, as a job of its own.
func (r *sqlRun) prompt(ctx context.Context, catalog *streamsql.Catalog, read lineReader) error {
	// Ctrl-C is the only way to end an endless SELECT, so it must not cost the tables that were defined.
	signal.Reset(os.Interrupt)
	for ctx.Err() == nil {
		script, err := readStatement(read)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		job := stream.NewJob("sql")
		if catalog, err = catalog.Next(job); err != nil {
			return err
		}
		running, stop := signal.NotifyContext(ctx, os.Interrupt)
		context.AfterFunc(running, stop) // A second signal ends the process at once.
		if err := r.execute(running, job, catalog, script); err != nil {
			_, _ = fmt.Fprintln(r.stderr, plain(err.Error()))
		}
		stop()
	}
	return errReported
}

// readStatement returns io.EOF for QUIT and EXIT too.
func readStatement(read lineReader) (script string, _ error) {
	for prompt := firstPrompt; ; {
		line, err := read(prompt)
		if errors.Is(err, errCancelled) {
			script, prompt = "", firstPrompt
			continue
		}
		if err != nil {
			return "", err
		}
		script += line + "\n"
		switch code := codeOf(script); {
		case code == "":
			script, prompt = "", firstPrompt
		case strings.EqualFold(strings.TrimRight(code, "; "), "quit"), strings.EqualFold(strings.TrimRight(code, "; "), "exit"):
			return "", io.EOF
		case strings.HasSuffix(code, ";"):
			return script, nil
		default:
			prompt = "...> "
		}
	}
}

const quotedOrComment = "(?s)'[^']*'?|`[^`]*`?|--[^\n]*|/\\*.*?(\\*/|$)"

// codeOf drops a script's comments, and has a question mark for whatever is in quotes or not yet closed.
func codeOf(script string) string {
	return strings.TrimSpace(regexp.MustCompile(quotedOrComment).ReplaceAllStringFunc(script, func(part string) string {
		if part[0] == '-' || part[0] == '/' && strings.HasSuffix(part, "*/") {
			return " "
		}
		return "?"
	}))
}
