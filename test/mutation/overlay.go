// Package mutation puts deliberate bugs into the engine, to show that the checks notice.
// One overlay for the compiler holds them all, so that one build serves. The switch
// between them exists only there, and the engine's source has none.
package mutation

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
)

// Switch is the environment variable that names the bug of a program built with the overlay.
const Switch = "REPRISE_DELIBERATE_BUG"

// A Bug is a mistake that someone could make in the protocol.
type Bug struct {
	Name  string
	Edits []Edit
	// Command, if set, is the arguments with which perf must fail. Otherwise the simulator must.
	Command []string
}

// An Edit replaces a piece of text that occurs once in a file of the module. In New, $OLD
// stands for that text, and $BUG is true while the bug is switched on.
type Edit struct{ File, Old, New string }

// Overlay writes the edited files to dir, and returns the value for go's -overlay flag.
func Overlay(bugs []Bug, module, dir string) (string, error) {
	sources := map[string]string{}
	for _, bug := range bugs {
		for _, e := range bug.Edits {
			if err := e.apply(sources, module, bug.Name); err != nil {
				return "", fmt.Errorf("bug %q: %w", bug.Name, err)
			}
		}
	}
	replace := map[string]string{}
	for original, source := range sources {
		replace[original] = filepath.Join(dir, fmt.Sprintf("%d.go", len(replace)))
		if err := os.WriteFile(replace[original], []byte(source), 0o600); err != nil {
			return "", err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

// apply edits a file among sources, and gives its package the switch.
func (e Edit) apply(sources map[string]string, module, bug string) error {
	path := filepath.Join(module, e.File)
	if sources[path] == "" {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		sources[path] = string(source)
	}
	if n := strings.Count(sources[path], e.Old); n != 1 {
		return fmt.Errorf("%s has %q %d times, not once", e.File, e.Old, n)
	}
	expand := strings.NewReplacer("$OLD", e.Old, "$BUG", fmt.Sprintf("(deliberateBug == %q)", bug))
	sources[path] = strings.Replace(sources[path], e.Old, expand.Replace(e.New), 1)
	file, err := parser.ParseFile(token.NewFileSet(), path, sources[path], parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	sources[filepath.Join(filepath.Dir(path), "deliberate_bug.go")] = fmt.Sprintf(
		"package %s\n\nimport \"os\"\n\nvar deliberateBug = os.Getenv(%q)\n", file.Name, Switch)
	return nil
}
