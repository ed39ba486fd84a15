package profile

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// A rule gives a cause to the source files whose paths have any of some parts.
type rule struct {
	cause string
	parts []string
}

// besideRules are for work that is done beside the tasks, or on their behalf. Each takes a sample
// that has its files anywhere in the stack, with whatever those call.
func besideRules() []rule {
	return []rule{
		{"collector", []string{"runtime/mgc", "runtime/malloc.go"}},
		{"standby", []string{"checkpoint/replica.go"}},
		{"checkpoint", []string{"storage/checkpoint/"}},
		{"generator", []string{"nexgen/source.go"}},
		{"network", []string{"/netio/", "/gnet/"}},
		{"JSON", []string{"/jsonrecord/", "nexmark/rows_json.go", "nexgen/event_json.go"}},
	}
}

// taskRules divide the rest. The innermost frame that fits one decides, so copying, hashing and
// the kernel count for whoever needed them.
func taskRules() []rule {
	return []rule{
		{"timers", []string{"state/hot/timers.go", "state/hot/wheel.go", "state/hot/queue.go", "state/timers.go", "state/young.go", "state/order.go"}},
		{"hot state", []string{"/state/hot/"}},
		{"store", []string{"/internal/state/"}},
		{"codecs", []string{"/encoding/internal/", "/encoding/codec.go", "/internal/shape/"}},
		{"files", []string{"/connector/file/"}},
		{"query", []string{"/perf/nexmark/", "/stream/agg/", "/nexgen/"}},
		{"SQL", []string{"/streamsql/"}},
		{"steps", []string{"/internal/operator/", "/internal/graph/", "/stream/"}},
		{"tasks and logs", []string{"/task/", "/causallog/", "/inflight/", "/bufpool/", "/internal/runner/", "/internal/worker/"}},
	}
}

func (r rule) fits(file string) bool {
	return slices.ContainsFunc(r.parts, func(part string) bool { return strings.Contains(file, part) })
}

// causeOf takes the source files of a stack, the innermost first.
func causeOf(files []string) string {
	for _, r := range besideRules() {
		if slices.ContainsFunc(files, r.fits) {
			return r.cause
		}
	}
	rules := taskRules()
	for _, file := range files {
		if i := slices.IndexFunc(rules, func(r rule) bool { return r.fits(file) }); i >= 0 {
			return rules[i].cause
		}
	}
	return "scheduling"
}

// Causes has a number for each cause of processor time.
type Causes map[string]float64

// ReadCauses shares out a total as the samples of some profiles fall.
func ReadCauses(total float64, paths ...string) (Causes, error) {
	causes, samples := Causes{}, 0.0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		p, err := profile.ParseData(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, sample := range p.Sample {
			causes[causeOf(filesOf(sample))] += float64(sample.Value[0])
			samples += float64(sample.Value[0])
		}
	}
	for cause := range causes {
		causes[cause] *= total / samples
	}
	return causes, nil
}

func filesOf(sample *profile.Sample) (files []string) {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			files = append(files, line.Function.Filename)
		}
	}
	return files
}

// String lists the largest first.
func (c Causes) String() string {
	if len(c) == 0 {
		return "the run was too short for a sample"
	}
	var parts []string
	for _, cause := range slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprintf("%s %.0f", cause, c[cause]))
	}
	return strings.Join(parts, ", ")
}
