package trials

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProbeKeepsOnlyTheFirstWholeCopyOfARow(t *testing.T) {
	p, err := newProbe(workload{Query: synthetic})
	require.NoError(t, err)
	t.Cleanup(p.close)
	for i, said := range []string{
		"0 100\n" + `{"position":-1}` + "\n" + `{"position":0}` + "\ncheckpoint\n" + `{"position":1`,
		"0 200\n" + `{"position":0}` + "\n" + `{"position":1}` + "\ncheckpoint\n",
	} {
		conn, err := net.Dial("tcp", p.listener.Addr().String())
		require.NoError(t, err)
		_, err = io.WriteString(conn, said)
		require.NoError(t, err)
		require.NoError(t, conn.Close())
		require.Eventually(t, func() bool { return p.progress().checkpoints == i+1 }, time.Minute, time.Millisecond)
	}
	p.close()
	assert.Equal(t, progress{tasks: 1, openings: 2, checkpoints: 2, loaded: 1}, p.progress())
	assert.Equal(t, 200, p.host(0))
	require.NoError(t, p.err)
	require.Len(t, p.arrivals, 2)
	assert.EqualValues(t, 1, p.arrivals[1].cause)
}
