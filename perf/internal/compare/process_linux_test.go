package compare

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
)

func TestAProcessIsMeasuredAndItsEndExplained(t *testing.T) {
	const script = `echo ready; read n; while [ $n -gt 0 ]; do n=$((n-1)); done; echo counted; read n; echo out of luck >&2; exit 3`
	env := &Env{Scratch: t.TempDir()}
	p, err := env.Start("counter", child.Program("sh", "-c", script))
	require.NoError(t, err)
	defer p.Kill()
	_, err = p.Expect(t.Context(), "ready")
	require.NoError(t, err)
	before, err := p.CPU()
	require.NoError(t, err)
	_, err = p.Ask(t.Context(), "10000", "counted")
	require.NoError(t, err)
	after, err := p.CPU()
	require.NoError(t, err)
	assert.Greater(t, after, before)
	peak, err := p.PeakRSS()
	require.NoError(t, err)
	assert.Greater(t, peak, int64(64<<10))

	_, err = p.Ask(t.Context(), "more", "counted")
	assert.ErrorContains(t, err, "counter: it ended with exit status 3")
	assert.ErrorContains(t, err, "out of luck")
}
