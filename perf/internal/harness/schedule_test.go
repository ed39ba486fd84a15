package harness

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestActionsAreScheduledInOrderOfTime(t *testing.T) {
	f := runFlags{workers: 3, kills: []string{"worker1@3s", "worker0+worker2@250ms"}, drains: []string{"coordinator+worker1@2s"}, stops: true, stopAt: time.Second}
	actions, err := f.schedule()
	require.NoError(t, err)
	assert.Equal(t, []action{
		{250 * time.Millisecond, []int{0, 2}, syscall.SIGKILL, "--kill worker0+worker2@250ms"},
		{time.Second, nil, 0, "--stop-at 1s"},
		{2 * time.Second, []int{theCoordinator, 1}, syscall.SIGTERM, "--drain coordinator+worker1@2s"},
		{3 * time.Second, []int{1}, syscall.SIGKILL, "--kill worker1@3s"},
	}, actions)
}
