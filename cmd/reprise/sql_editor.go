package main

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
)

// errCancelled says that Ctrl-C has dropped the statement that was being typed.
var errCancelled = errors.New("cancelled")

// An editor reads the lines of statements, and its history has each statement as one line.
type editor struct {
	io.Reader
	io.Writer
	terminal  *term.Terminal
	history   term.History
	typed     string
	cancelled bool
}

func newEditor(in io.Reader, out io.Writer) *editor {
	e := &editor{Reader: in, Writer: out}
	e.terminal = term.NewTerminal(e, "")
	e.history = e.terminal.History
	e.terminal.History = readOnlyHistory{e.history}
	return e
}

type readOnlyHistory struct{ term.History }

func (readOnlyHistory) Add(string) {}

// Read takes one byte, and makes Ctrl-C end the line. Package term would take it for the end of the input.
func (e *editor) Read(into []byte) (int, error) {
	const ctrlC = 3
	n, err := e.Reader.Read(into[:min(len(into), 1)])
	if n == 1 && into[0] == ctrlC {
		into[0], e.cancelled = '\r', true
	}
	return n, err
}

func (e *editor) readLine(prompt string) (string, error) {
	if prompt == firstPrompt {
		if line := oneLine(e.typed); line != "" && !strings.Contains(line, "\n") {
			e.history.Add(line)
		}
		e.typed = ""
	}
	e.terminal.SetPrompt(prompt)
	line, err := e.terminal.ReadLine()
	if e.cancelled {
		e.cancelled, e.typed = false, ""
		return "", errCancelled
	}
	e.typed += line + "\n"
	return line, err
}

// oneLine drops a statement's comments, and the ends of its lines but for those in quotes.
func oneLine(statement string) string {
	return strings.TrimSpace(regexp.MustCompile(quotedOrComment+"|\n").ReplaceAllStringFunc(statement, func(part string) string {
		if part[0] == '\'' || part[0] == '`' {
			return part
		}
		return " "
	}))
}

func (r *sqlRun) lineReader(terminal *os.File) lineReader {
	descriptor, e := int(terminal.Fd()), newEditor(terminal, r.stderr)
	return func(prompt string) (_ string, err error) {
		cooked, err := term.MakeRaw(descriptor)
		if err != nil {
			return "", err
		}
		defer func() { err = errors.Join(err, term.Restore(descriptor, cooked)) }()
		if width, height, err := term.GetSize(descriptor); err == nil && width > 0 {
			_ = e.terminal.SetSize(width, height) // It only redraws.
		}
		return e.readLine(prompt)
	}
}
