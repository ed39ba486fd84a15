package compare

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Report is a JSON file that experiments add to. Every change is saved at
// once, and what a run does not measure again is kept.
//
// Each headline figure is a number at the top level. Under the same key,
// "targets" says what it should be and whether it is. "details" holds the
// measurements, by experiment and then by item.
type Report struct {
	path    string
	targets map[string]Verdict
	details map[string]map[string]json.RawMessage
}

// A Verdict is a headline figure beside its target.
type Verdict struct {
	Value float64 `json:"value"`
	// Uncertainty, if it is known, is two standard errors of Value.
	Uncertainty float64 `json:"uncertainty,omitzero"`
	// Target is in words, as in "2.2 or more; no query under 1.3".
	Target string `json:"target"`
	Met    bool   `json:"met"`
	// Note says what the figure covers, or where it falls short.
	Note string `json:"note,omitempty"`
}

// OpenReport reads the report at path, or starts one. It refuses to overwrite
// a file that is something else.
func OpenReport(path string) (*Report, error) {
	r := &Report{path, map[string]Verdict{}, map[string]map[string]json.RawMessage{}}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if len(text) > 0 {
		if err := r.parse(text); err != nil {
			return nil, fmt.Errorf("%s is not a report of perf compare: %w", path, err)
		}
	}
	return r, r.save()
}

func (r *Report) parse(text []byte) error {
	var file struct {
		Targets map[string]Verdict
		Details map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return err
	}
	if file.Targets == nil || file.Details == nil {
		return errors.New(`it lacks "targets" or "details"`)
	}
	r.targets, r.details = file.Targets, file.Details
	return nil
}

// Judge sets a headline figure.
func (r *Report) Judge(key string, verdict Verdict) error {
	r.targets[key] = verdict
	return r.save()
}

// Put sets the measurements of one item, such as a query, in an experiment.
func Put[T any](r *Report, experiment, item string, measured T) error {
	text, err := json.Marshal(measured)
	if err != nil {
		return fmt.Errorf("%s of %s: %w", experiment, item, err)
	}
	if r.details[experiment] == nil {
		r.details[experiment] = map[string]json.RawMessage{}
	}
	r.details[experiment][item] = text
	return r.save()
}

// Items returns all that an experiment has put, in this run or an earlier one.
func Items[T any](r *Report, experiment string) (map[string]T, error) {
	items := map[string]T{}
	for item, text := range r.details[experiment] {
		var measured T
		if err := json.Unmarshal(text, &measured); err != nil {
			return nil, fmt.Errorf("%s: %s of %s: %w", r.path, experiment, item, err)
		}
		items[item] = measured
	}
	return items, nil
}

// Beside returns the path for a plot: "plot.svg" beside "a/b.json" is "a/b-plot.svg".
func (r *Report) Beside(name string) string {
	return strings.TrimSuffix(r.path, filepath.Ext(r.path)) + "-" + name
}

// Summarize writes a line for each headline figure.
func (r *Report) Summarize(w io.Writer) {
	for _, key := range slices.Sorted(maps.Keys(r.targets)) {
		v, outcome := r.targets[key], "MISSED"
		if v.Met {
			outcome = "met"
		}
		if v.Uncertainty > 0 {
			v.Note = fmt.Sprintf("Give or take %.3f. %s", v.Uncertainty, v.Note)
		}
		line := fmt.Sprintf("%-28s%8.3f  %-6s  target: %s. %s", key, v.Value, outcome, v.Target, v.Note)
		_, _ = fmt.Fprintln(w, strings.TrimSpace(line))
	}
}

func (r *Report) save() error {
	file := map[string]any{"targets": r.targets, "details": r.details}
	for key, verdict := range r.targets {
		file[key] = verdict.Value
	}
	text, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	// An interrupted run must not cost the measurements of earlier ones.
	draft := r.path + ".new"
	if err := os.WriteFile(draft, append(text, '\n'), 0o666); err != nil {
		return err
	}
	return os.Rename(draft, r.path)
}
