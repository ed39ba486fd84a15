package configure

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/internal/settings/keyname"
)

// isFlinks reports whether a file was written for Flink. Its plug-ins and users add keys
// at will, so in such a file an unknown key is no error.
func isFlinks(path string, entries []entry) bool {
	return strings.HasPrefix(filepath.Base(path), "flink-conf") ||
		slices.ContainsFunc(entries, func(e entry) bool { return isUnder(e.key, "jobmanager.", "taskmanager.") })
}

func isUnder(key string, sections ...string) bool {
	return slices.ContainsFunc(sections, func(section string) bool { return strings.HasPrefix(keyname.Fold(key), section) })
}

// readFlat reads each line alone, as Flink did before 1.19. Such files often have values
// and indents that YAML forbids. It reports false if the text needs nesting.
func readFlat(text string) (entries []entry, flat bool) {
	number, openAt := 0, -1 // the indent of the last key, if it had no value
	for line := range strings.Lines(text) {
		number++
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		indent := strings.Index(line, trimmed)
		if openAt >= 0 && indent > openAt || len(entries) > maxValues {
			return nil, false
		}
		found, fault := readYAML(trimmed)
		if fault != nil {
			end := strings.IndexAny(trimmed+":", ":= \t")
			found = []entry{{key: trimmed[:min(end, maxKeyBytes)], fault: fault}}
		}
		for _, e := range found {
			e.line, openAt = number, -1
			if e.value == "" && e.fault == nil && !e.list {
				openAt = indent
			}
			entries = append(entries, e)
		}
	}
	return entries, true
}

// applyAmongFlinks keeps to Flink's rules: a comment needs no space before it, an empty
// value is none, and the last of two lines counts.
func (l *loader) applyAmongFlinks(place string, name keyname.Name, e entry) {
	if name.IsClonos() && e.fault == nil {
		e.value, _, _ = strings.Cut(e.value, "#")
		switch value := strings.ToLower(strings.TrimSpace(e.value)); {
		case value == "":
			l.ignore(place, e.key, "it has no value")
			return
		case name.Key == "failover" && (value == "region" || value == "individual"):
			l.ignore(place, e.key, fmt.Sprintf("%s is a strategy of Flink; Reprise has standby and full", value))
			return
		}
	}
	if earlier := l.Places[name.Key]; earlier != "" {
		l.ignore(earlier, name.Key, "it is set again at "+place)
	}
	l.applyEntry(place, name, e)
}

// skipFlinks leaves out an unknown key, unless it is one of ours or of Clonos, mistyped.
func (l *loader) skipFlinks(place, key string) {
	_, mistyped := l.names.Mistyped(key)
	if !mistyped && isUnder(key, "causal.", "inflight.", "taskmanager.inflight.", "taskmanager.network.netty.determinant") {
		_, mistyped = l.names.Similar(key)
	}
	switch ours := counterparts[key]; {
	case mistyped:
		l.refuse(place, l.names.Unknown(key))
	case ours != "":
		l.ignore(place, key, "it is Flink's; Reprise has "+ours)
	default:
		l.ignore(place, key, "Reprise has no such setting")
	}
}

// counterparts has the settings that do what those of Flink do. They are only hints:
// the values, or what follows from them, differ.
var counterparts = map[string]string{
	"parallelism.default":              "parallelism",
	"execution.checkpointing.interval": "checkpoint.interval",
	"execution.checkpointing.timeout":  "checkpoint.timeout",
	"execution.checkpointing.mode":     "guarantee",
	"execution.checkpointing.dir":      "state.dir",
	"state.checkpoints.dir":            "state.dir",
	"execution.savepoint.path":         "restore.from",
	"execution.state-recovery.path":    "restore.from",
	"heartbeat.timeout":                "failure.timeout",
	"io.tmp.dirs":                      "spill.dir",
}
