package configure

import (
	"regexp"
	"slices"
	"sort"
	"strings"
)

var yamlPreamble = regexp.MustCompile(`^(yaml: )?(line \d+: )?`)

// syntaxError finds the first line with which the text has this error. The library's own
// line number is often that of an earlier line, or missing.
func syntaxError(text string, err error) *lineError {
	reasonOf := func(err error) string { return yamlPreamble.ReplaceAllString(err.Error(), "") }
	reason, lines := reasonOf(err), slices.Collect(strings.Lines(text))
	at := sort.Search(len(lines)-1, func(last int) bool {
		_, err := parseYAML(strings.Join(lines[:last+1], ""))
		return err != nil && reasonOf(err) == reason
	})
	return &lineError{at + 1, "this is not valid YAML: " + reason + likelyCause(lines[max(at-1, 0)], lines[at])}
}

var colonWithoutSpace = regexp.MustCompile(`^\s*[\w.-]+:[^\s]`)

// likelyCause names what is hard to see. A bad key is often noticed only on the next line.
func likelyCause(before, line string) string {
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(indent, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "; remove the ``` lines"
	case strings.Contains(before+line, "\u00a0"):
		return "; this line or the one above has a no-break space"
	case colonWithoutSpace.MatchString(line) || colonWithoutSpace.MatchString(before):
		return "; this line or the one above lacks a space after its colon"
	}
	return ""
}
