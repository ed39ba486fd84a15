package compare

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// notes holds remarks, each with the queries that it applies to.
type notes map[string][]string

func (n notes) add(applies bool, remark, query string) {
	if applies && !slices.Contains(n[remark], query) {
		n[remark] = append(n[remark], query)
	}
}

func (n notes) String() string {
	var sentences []string
	for _, remark := range slices.Sorted(maps.Keys(n)) {
		sentences = append(sentences, remark+": "+strings.Join(n[remark], ", ")+".")
	}
	return strings.Join(sentences, " ")
}

// A headline gathers each query's value for one key of the report.
type headline struct {
	values []float64
	// faults are the reasons why it does not meet its target, whatever its value.
	faults notes
}

// add also looks for runs too few or too short to count.
func (h *headline) add(query string, value float64, sides ...Figures) {
	h.values = append(h.values, value)
	for _, side := range sides {
		h.faults.add(len(side.PerCPUSecond.Runs) < FairRuns, "Fewer than five runs", query)
		h.faults.add(side.Checkpoints.Median < 1, "No checkpoint completed in a typical run", query)
	}
}

// judge completes a verdict and reports it, unless nothing was measured. Meeting the target
// takes at least so many queries.
func (h *headline) judge(report *Report, key string, queries int, v Verdict) error {
	if len(h.values) == 0 {
		return nil
	}
	h.faults.add(len(h.values) < queries, "Not all queries", fmt.Sprintf("%d of %d", len(h.values), queries))
	v.Met, v.Note = v.Met && len(h.faults) == 0, strings.TrimSpace(v.Note+" "+h.faults.String())
	return report.Judge(key, v)
}

// atLeast sets the geometric mean of the values against a target.
func (h *headline) atLeast(target float64, note string) Verdict {
	mean := GeometricMean(h.values)
	return Verdict{Value: mean, Target: fmt.Sprint(target, " or more"), Met: mean >= target, Note: note}
}

// inOrder yields an experiment's items from q0 to q23.
func inOrder[T any](items map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, query := range nexmark.Queries() {
			if item, found := items[query]; found && !yield(query, item) {
				return
			}
		}
	}
}

// judgeMean makes a headline of an experiment's ratios, each of which is between two sides.
func judgeMean[T any](report *Report, experiment, key string, target float64, queries int, ratioOf func(T) (float64, Figures, Figures)) error {
	items, err := Items[T](report, experiment)
	if err != nil {
		return err
	}
	h := headline{faults: notes{}}
	var each []string
	for query, item := range inOrder(items) {
		ratio, one, other := ratioOf(item)
		h.add(query, ratio, one, other)
		each = append(each, fmt.Sprintf("%s (%.2f)", query, ratio))
	}
	return h.judge(report, key, queries, h.atLeast(target, "The geometric mean of "+strings.Join(each, ", ")+"."))
}
