package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/bufpool"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/inflight"
	"github.com/reprise-stream/reprise/replay"
	"github.com/reprise-stream/reprise/task"
)

type clockHost struct{ began time.Time }

func (clockHost) Wall() int64              { return time.Now().UnixNano() }
func (h clockHost) Elapsed() time.Duration { return time.Since(h.began) }
func (clockHost) Entropy() uint64          { return rand.Uint64() }
func (clockHost) Go(work func())           { work() }
func (clockHost) Wake()                    {}

// A stampChain is its own source. It emits 100-byte records, stamped with the clock
// and a random number, or with the answer of a call that costs nothing.
type stampChain struct {
	task.Chain // the methods that this task never calls
	env        task.Env
	calls      bool
	left       int
	record     [100]byte
}

const recordsPerRead = 100

func (c *stampChain) Poll(dst []byte) ([]byte, time.Duration) {
	if c.left == 0 {
		return dst, 0
	}
	return binary.AppendUvarint(dst, uint64(c.left)), 0
}

func (c *stampChain) Apply([]byte) bool {
	out := c.env.Output(0)
	for range recordsPerRead {
		if c.calls {
			copy(c.record[:], c.env.Logged(func() []byte { return binary.LittleEndian.AppendUint64(c.record[:0], rand.Uint64()) }))
		} else {
			binary.LittleEndian.PutUint64(c.record[:], c.env.Rand())
		}
		out.Record(0, c.env.Now(), c.record[:])
	}
	c.left -= recordsPerRead
	return true
}

func (c *stampChain) Inlets() []task.Inlet     { return []task.Inlet{c} }
func (*stampChain) Reads() bool                { return true }
func (*stampChain) Tick(int64)                 {}
func (*stampChain) Flush(bool)                 {}
func (*stampChain) HoldFor(bool) time.Duration { return 0 }
func (*stampChain) NextTimer() int64           { return task.MaxTime }
func (*stampChain) Busy() bool                 { return false }
func (*stampChain) Blame(recovered any) error  { return fmt.Errorf("%v", recovered) }
func (*stampChain) Close() error               { return nil }

const recordsPerEpoch = 50_000

// runEpoch runs a task to the end of its input, after replaying a log for a receiver
// with a claim. It returns what the task logged, and where the receiver then stands.
func runEpoch(b *testing.B, pool *bufpool.Pool, calls bool, log []byte, claim replay.Claim) ([]byte, replay.Claim) {
	chain := &stampChain{calls: calls, left: recordsPerEpoch}
	t, err := task.New(task.Config{
		Name: "stamp/0", Host: clockHost{time.Now()}, Outputs: [][]string{{"sink/0"}}, Log: log,
		Open: func(env task.Env) (task.Chain, error) {
			chain.env = env
			return chain, nil
		},
		InFlight:   inflight.Config{Pool: pool, Policy: inflight.Never, Backlog: 2},
		FlushDelay: 2 * time.Millisecond, Granularity: 5 * time.Millisecond,
		Recovery: task.Recovery{Logs: true, Shared: true, Exact: true, Retains: true},
	})
	require.NoError(b, err)
	t.Deliver(task.Mail{Kind: task.Opened, Claim: claim, Credits: math.MaxInt})
	var logged []byte
	for more := true; more; {
		fx := t.Turn()
		if fx.Err != nil {
			b.Fatal(fx.Err)
		}
		logged, more = append(logged, fx.Determinants...), fx.Wait == 0
		for _, send := range fx.Sends {
			for rest := send.Frames.Data; len(rest) > 0; {
				var frame encoding.Frame
				frame, rest, _ = encoding.NextFrame(rest)
				claim.Received = claim.Received.After(frame)
			}
			send.Frames.Release()
		}
	}
	require.Zero(b, chain.left)
	require.NoError(b, t.Close())
	return logged, claim
}

// BenchmarkTaskReplay runs an epoch live and then from its log, which must make the
// same frames. It reports the rate of the replay as a multiple of the live one.
func BenchmarkTaskReplay(b *testing.B) {
	for _, calls := range []bool{false, true} {
		b.Run(fmt.Sprint("calls=", calls), func(b *testing.B) {
			pool := newBufferPool(b)
			var live, replayed time.Duration
			var logBytes int
			for b.Loop() {
				began := time.Now()
				log, claim := runEpoch(b, pool, calls, nil, replay.Claim{})
				between := time.Now()
				_, after := runEpoch(b, pool, calls, log, claim)
				live, replayed, logBytes = live+between.Sub(began), replayed+time.Since(between), logBytes+len(log)
				require.Equal(b, claim, after)
			}
			records := float64(b.N * recordsPerEpoch)
			b.ReportMetric(float64(live)/records, "live-ns/record")
			b.ReportMetric(float64(replayed)/records, "replay-ns/record")
			b.ReportMetric(float64(live)/float64(replayed), "of-live-rate")
			b.ReportMetric(float64(logBytes)/records, "log-B/record")
		})
	}
}
