//go:build integration

package metrics

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "testdata/alerts_test.yaml").CombinedOutput()
	require.NoError(t, err, "%s", output)
}
