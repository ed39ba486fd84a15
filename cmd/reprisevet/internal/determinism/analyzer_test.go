package determinism_test

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism"
)

// The samples are part of the module, so they use the real API and real dependencies.
func TestFindings(t *testing.T) {
	module, err := filepath.Abs("../../../..")
	require.NoError(t, err)
	analysistest.Run(t, module, withoutFacts(*determinism.Analyzer), "./cmd/reprisevet/internal/determinism/testdata/jobs")
}

// withoutFacts passes on only an analyzer's findings, so that the samples need not spell out every fact.
func withoutFacts(inner analysis.Analyzer) *analysis.Analyzer {
	run := inner.Run
	inner.ResultType = reflect.TypeFor[[]analysis.Diagnostic]()
	inner.Run = func(pass *analysis.Pass) (any, error) {
		var findings []analysis.Diagnostic
		pass.Report = func(finding analysis.Diagnostic) { findings = append(findings, finding) }
		_, err := run(pass)
		return findings, err
	}
	return &analysis.Analyzer{Name: "findings", Doc: inner.Doc, Requires: []*analysis.Analyzer{&inner}, Run: func(pass *analysis.Pass) (any, error) {
		for _, finding := range pass.ResultOf[&inner].([]analysis.Diagnostic) {
			pass.Report(finding)
		}
		return nil, nil
	}}
}
