package netio

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
)

func beside(other *tcpPeer, job string) func(*tcpPeer) {
	return func(p *tcpPeer) { p.Port, p.job = other.Port, job }
}

func TestJobsShareAPortAndLeaveItAlone(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		bidsA, bidsB := newPeer(), newPeer()
		asksA, asksB := newPeer(beside(bidsA, "asks")), newPeer(beside(bidsB, "asks"))
		bids, _ := bidsA.connect(t, bidsB)
		asks, _ := asksA.connect(t, asksB)
		bids.Send([]byte("bid"), bufpool.Slice{})
		assert.Equal(t, "bid", string(awaitTCP(t, bidsB.received).head))

		bidsB.endpoint.Close()
		assert.Len(t, bidsB.closed, 1)
		assert.Error(t, awaitTCP(t, bidsA.closed))
		asks.Send([]byte("ask"), asksA.pooled([]byte("body")))
		assert.Equal(t, "ask", string(awaitTCP(t, asksB.received).head))
		assert.Empty(t, bidsB.received)

		bidsA.Dial(bidsB.Addr(), nil)
		failed := awaitTCP(t, bidsA.failed)
		assert.True(t, failed.refused)
		assert.ErrorContains(t, failed.err, `the peer does not run job "bids"; its jobs are ["asks"]`)
		assert.Contains(t, awaitTCP(t, bidsB.logged), "this process does not run job")

		back := newPeer(beside(asksB, "bids"))
		bidsB.endpoint.Close() // again, which must not take the name from its successor
		bidsA.connect(t, back)
	})
}

func TestAJobsNameIsCheckedWhenItJoins(t *testing.T) {
	p := newTCPPeer(t)
	_, err := p.Join("bids", p.pool)
	assert.ErrorContains(t, err, `serves a job "bids" already`)
	_, err = p.Join(strings.Repeat("x", 1025), p.pool)
	assert.ErrorContains(t, err, "over the limit of 1024")
	require.NoError(t, p.Close())
	_, err = p.Join("asks", p.pool)
	assert.ErrorContains(t, err, "closed")
}

func TestAJobThatLeavesUnderLoadIsCalledNoMoreAndHasItsBuffersBack(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		host := newPeer(func(p *tcpPeer) { p.job = "other" })
		var calledLate atomic.Int64
		for range 10 {
			var left atomic.Bool
			// Both ends echo, so messages are under way in both directions.
			sender := newPeer(func(p *tcpPeer) { p.onReceived = Conn.Send })
			leaver := newPeer(beside(host, "bids"), func(p *tcpPeer) {
				p.onReceived = Conn.Send
				p.before = func(string) {
					if left.Load() {
						calledLate.Add(1)
					}
				}
			})
			conn, _ := sender.connect(t, leaver)
			for range 32 {
				conn.Send(nil, sender.pooled(tcpNoise(tcpTestBufferBytes)))
			}
			var dialling sync.WaitGroup
			dialling.Go(func() {
				for range 4 {
					sender.Dial(host.Addr(), nil)
				}
			})
			awaitTCP(t, leaver.connected)
			leaver.endpoint.Close()
			left.Store(true)
			require.NoError(t, leaver.pool.Close())
			dialling.Wait()
			require.NoError(t, sender.Close())
		}
		require.NoError(t, host.Close())
		assert.Zero(t, calledLate.Load())
	})
}

func TestAMessageJustBeforeCloseArrives(t *testing.T) {
	onBothTransports(t, func(t *testing.T, newPeer peerMaker) {
		a, b := newPeer(func(p *tcpPeer) { p.limits.lastWrite = tcpPatience }), newPeer()
		conn, _ := a.connect(t, b)
		conn.Send([]byte("farewell"), bufpool.Slice{})
		a.endpoint.Close()
		assert.Equal(t, "farewell", string(awaitTCP(t, b.received).head))
	})
}
