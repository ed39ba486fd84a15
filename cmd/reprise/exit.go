package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitNoAnswer    = 3
	exitDenied      = 4
	exitUnhealthy   = 5
	exitInterrupted = 130
)

const exitCodesHelp = `Exit codes:
  0    done
  1    failed or refused, or the files or settings are bad
  2    the command line is wrong
  3    no answer; a change may or may not have been made
  4    the token is missing or wrong, or the handler is read-only
  5    status: a job has failed, or no coordinator answers
  130  interrupted`

// An exitError carries its exit code. Any other error is about the command line, as
// are all that cobra makes.
type exitError struct {
	code int
	error
}

func (e *exitError) Unwrap() error { return e.error }

func exit(code int, err error) error {
	if err == nil {
		return nil
	}
	return &exitError{code, err}
}

// errReported stands for a failure that the output has already described.
var errReported = errors.New("see the output")

// report prints an error and returns its exit code.
func (a *app) report(ctx context.Context, command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	code := exitUsage
	if coded := new(exitError); errors.As(err, &coded) {
		code = coded.code
	}
	if ctx.Err() != nil {
		code = exitInterrupted
	}
	p := newPrinter(a.stderr)
	switch {
	case errors.Is(err, errReported):
	case a.json:
		p.jsonLine(struct {
			Error string `json:"error"`
			Code  int    `json:"exit_code"`
		}{err.Error(), code})
	case code == exitUsage:
		// Only cobra's suggestions have lines; it quotes what the user typed.
		for line := range strings.Lines("reprise: " + strings.TrimSpace(err.Error())) {
			p.linef("%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
		}
		p.linef("See '%s --help'.", command.CommandPath())
	default:
		p.linef("reprise: %v", err)
	}
	_ = p.flush() // There is nowhere left to complain.
	return code
}
