// Command documented reads apidiff's incompatible changes, one to a line, and fails if any
// touches a name that the user docs show. Its argument is the folder of the older module.
package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: documented DIR <REPORT")
		os.Exit(2)
	}
	broken, err := run(os.Args[1], os.Stdin, os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "documented:", err)
		os.Exit(2)
	}
	if broken > 0 {
		os.Exit(1)
	}
}

func run(dir string, in io.Reader, out io.Writer) (broken int, err error) {
	report, err := io.ReadAll(in)
	if err != nil {
		return 0, err
	}
	promised, err := load(dir)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(report)) {
		change, isChange := strings.CutPrefix(line, "- ")
		if !isChange {
			continue
		}
		label := "not documented"
		if onlyMoved(change) {
			label = "moved behind an alias"
		} else if promised.covers(change) {
			label = "BREAKS USERS"
			broken++
		}
		if _, err := fmt.Fprintf(out, "%s: %s", label, change); err != nil {
			return 0, err
		}
	}
	return broken, nil
}

// subject finds the folder and the top-level name in "./stream.(*Job).Name: removed".
var subject = regexp.MustCompile(`^(?:\.(/[\w/-]+)\.)?(?:\(\*)?(\w+)[^/:]*: `)

func (a *api) covers(change string) bool {
	if rest, whole := strings.CutPrefix(change, "package "); whole {
		path, _, _ := strings.Cut(rest, ":")
		return len(a.names[path]) > 0
	}
	match := subject.FindStringSubmatch(change)
	return match == nil || a.names[a.module+match[1]][match[2]]
}

var (
	typeChange        = regexp.MustCompile(`: changed from (.+) to (.+)`)
	internalQualifier = regexp.MustCompile(`[\w./-]+/internal/[\w/]+\.`)
)

// onlyMoved reports a type that has kept its name, and is now declared in another internal
// package. Apidiff follows no alias across packages, so it does not compare the members.
func onlyMoved(change string) bool {
	match := typeChange.FindStringSubmatch(internalQualifier.ReplaceAllString(change, ""))
	return match != nil && match[1] == match[2]
}
