package netio

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
)

func numberedFrames(sequences ...uint64) (frames []byte) {
	for _, sequence := range sequences {
		frame := make([]byte, encoding.FrameHeaderBytes+3)
		encoding.SealFrame(frame, encoding.FrameElements, sequence)
		frames = append(frames, frame...)
	}
	return frames
}

// headLog is a Link that keeps the heads that it is given.
type headLog []Head

func (l *headLog) SendCredits(h Head)                                { *l = append(*l, h) }
func (l *headLog) SendFrames(_ int, h Head, _ bufpool.Slice, _ bool) { *l = append(*l, h) }

func mustAccept(t *testing.T, in *Inbound, came Route, sequences ...uint64) {
	t.Helper()
	accepted, err := in.Accept(came, numberedFrames(sequences...))
	require.NoError(t, err)
	require.True(t, accepted)
}

func TestAnInboundTakesOnlyTheNextFramesAndOnlyOnCredit(t *testing.T) {
	in, route := &Inbound{}, Route{1, &headLog{}}
	refusal := func(sequences ...uint64) error {
		_, err := in.Accept(route, numberedFrames(sequences...))
		return err
	}
	in.Reroute(route)
	in.Start(2, encoding.Position{}, 0)
	mustAccept(t, in, route, 0, 1)
	assert.ErrorContains(t, refusal(2, 4), "frame 4 arrived in place of frame 3")
	assert.ErrorContains(t, refusal(1), "frame 1 arrived in place of frame 2")
	mustAccept(t, in, route, 2)
	assert.ErrorContains(t, refusal(3), "without a credit")
}

func TestANewRouteIsOpenedWhereTheReceiverStands(t *testing.T) {
	var before, after headLog
	in, old := &Inbound{Task: 3}, Route{1, &before}
	in.Reroute(old)
	assert.Empty(t, before, "nothing is opened before the task knows what it wants")
	in.Start(4, encoding.Position{Next: 10}, 15)
	for sequence := range uint64(3) {
		mustAccept(t, in, old, 10+sequence)
	}
	in.Release()
	in.Release()
	in.Reroute(old)
	require.Len(t, before, 2)
	assert.Equal(t, Head{Signal: Open, Task: 3, Fence: 1, Credits: 4, Received: encoding.Position{Next: 10}, Consumed: 15}, before[0])
	assert.Equal(t, 2, before[1].Credits, "credits go back half a window at a time")

	in.Reroute(Route{2, &after})
	require.Len(t, after, 1)
	assert.Equal(t, uint64(13), after[0].Received.Next)
	assert.Equal(t, 3, after[0].Credits, "a delivery that is still queued keeps its credit")
	accepted, err := in.Accept(old, numberedFrames(13))
	require.NoError(t, err)
	assert.False(t, accepted)
}

func TestALossyInboundTakesAGapAndStartsOverWithANewSender(t *testing.T) {
	var link headLog
	in := &Inbound{Lossy: true}
	in.Reroute(Route{1, &link})
	in.Start(1, encoding.Position{}, 0)
	mustAccept(t, in, Route{1, &link}, 7)
	in.Release()
	in.Reroute(Route{2, &link})
	assert.Equal(t, []uint64{8, 0}, []uint64{link[1].Received.Next, link[2].Received.Next})
}

func TestAnOutboundTakesCreditsOnlyAlongAnOpenRoute(t *testing.T) {
	var link headLog
	out, old, current := Outbound{Task: 4, Channel: 1}, Route{1, &link}, Route{2, &link}
	assert.False(t, out.Reroute(old), "it was not open")
	assert.False(t, out.Accept(old, Credit))
	assert.True(t, out.Accept(old, Open))
	assert.True(t, out.Accept(old, Credit))

	midStep := out
	assert.True(t, out.Reroute(current))
	assert.False(t, out.Accept(old, Open))
	midStep.Send(0, bufpool.Slice{}, false)
	assert.Equal(t, headLog{{Signal: Data, Task: 4, Channel: 1, Fence: 1}}, link)
}

func FuzzParseHead(f *testing.F) {
	f.Add(Head{Signal: Data, Task: 300, Channel: 70_000, Fence: 9}.Append(nil))
	f.Add(Head{Signal: Open, Credits: 8, Received: encoding.Position{Next: 5, Sum: 1 << 63}, Consumed: 7}.Append(nil))
	f.Fuzz(func(t *testing.T, src []byte) {
		h, _, err := ParseHead(src)
		if err != nil {
			return
		}
		again, rest, err := ParseHead(h.Append(nil))
		require.NoError(t, err)
		assert.Equal(t, h, again)
		assert.Empty(t, rest)
		assert.GreaterOrEqual(t, min(h.Task, h.Channel, h.Credits), 0)
	})
}
