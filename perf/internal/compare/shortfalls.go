package compare

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/perf/nexmark"
)

// shortfalls gathers the reasons why a figure does not meet its target, whatever its value.
type shortfalls struct {
	reasons []string
	queries map[string][]string
}

func (s *shortfalls) note(applies bool, reason, query string) {
	if !applies || slices.Contains(s.queries[reason], query) {
		return
	}
	if s.queries == nil {
		s.queries = map[string][]string{}
	}
	if s.queries[reason] == nil {
		s.reasons = append(s.reasons, reason)
	}
	s.queries[reason] = append(s.queries[reason], query)
}

// noteRuns looks for runs too few or too short to count.
func (s *shortfalls) noteRuns(query string, sides ...Figures) {
	for _, side := range sides {
		s.note(len(side.PerCPUSecond.Runs) < FairRuns, "fewer than five runs", query)
		s.note(side.Checkpoints.Median < 1, "no checkpoint completed in a typical run", query)
	}
}

func (s *shortfalls) noteCoverage(queries, of int) {
	s.note(queries < of, "not all queries", fmt.Sprintf("%d of %d", queries, of))
}

func (s *shortfalls) none() bool { return len(s.reasons) == 0 }

func (s *shortfalls) String() string {
	var sentences []string
	for _, reason := range s.reasons {
		sentences = append(sentences, strings.ToUpper(reason[:1])+reason[1:]+": "+strings.Join(s.queries[reason], ", ")+".")
	}
	return strings.Join(sentences, " ")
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

// judgeMean makes a headline of the geometric mean of an experiment's ratios, each of which is
// between two sides. Meeting the target takes at least so many queries.
func judgeMean[T any](report *Report, experiment, key string, target float64, queries int, ratioOf func(T) (float64, Figures, Figures)) error {
	items, err := Items[T](report, experiment)
	if err != nil {
		return err
	}
	var ratios []float64
	var each []string
	var faults shortfalls
	for query, item := range inOrder(items) {
		ratio, one, other := ratioOf(item)
		ratios, each = append(ratios, ratio), append(each, fmt.Sprintf("%s (%.2f)", query, ratio))
		faults.noteRuns(query, one, other)
	}
	faults.noteCoverage(len(items), queries)
	mean := GeometricMean(ratios)
	return report.Judge(key, Verdict{
		Value: mean, Target: fmt.Sprint(target, " or more"), Met: mean >= target && faults.none(),
		Note: strings.TrimSpace(fmt.Sprintf("The geometric mean of %s. %s", strings.Join(each, ", "), faults.String())),
	})
}
