package sched

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// With runtime.Gosched, it would take thousands of yields.
func TestAYieldLetsGoNoticeASocket(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := newProcessors(t, 1)
	from, to, err := os.Pipe()
	require.NoError(t, err)
	var read atomic.Int32
	var reading sync.WaitGroup
	reading.Go(func() {
		for _, err := from.Read([]byte{0}); err == nil; _, err = from.Read([]byte{0}) {
			read.Add(1)
		}
	})
	const rounds = 100
	yields := 0
	for sent := range int32(rounds) {
		_, err := to.Write([]byte{0})
		require.NoError(t, err)
		for ; read.Load() <= sent; yields++ {
			p.Yield()
		}
	}
	assert.Less(t, yields, 50*rounds)
	require.NoError(t, to.Close())
	reading.Wait()
	require.NoError(t, from.Close())
}
