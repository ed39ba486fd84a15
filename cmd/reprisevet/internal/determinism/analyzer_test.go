package determinism_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/reprise-stream/reprise/cmd/reprisevet/internal/determinism"
)

// The samples are part of the module, so they use the real API and real dependencies.
func TestFindings(t *testing.T) {
	module, err := filepath.Abs("../../../..")
	require.NoError(t, err)
	analysistest.Run(t, module, determinism.Analyzer, "./cmd/reprisevet/internal/determinism/testdata/jobs")
}
