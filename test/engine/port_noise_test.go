package engine_test

import (
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/testca"
)

// A deafConn lets a TLS client say its first words, and no more.
type deafConn struct{ net.Conn }

func (deafConn) Read([]byte) (int, error) { return 0, io.EOF }

// noises lists what a port may hear from others than workers. Only the last hangs up.
func noises() []func(*net.TCPConn) {
	say := func(words string) func(*net.TCPConn) {
		return func(c *net.TCPConn) { _, _ = io.WriteString(c, words) } // the port may have hung up
	}
	garbage := make([]byte, 8<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(garbage)
	const hello = "REPRISE\n\x02\x00\x00\x00"
	return []func(*net.TCPConn){
		say(""),
		say(string(garbage)),
		say("GET / HTTP/1.1\r\n\r\n"),
		say("REP"),
		say(hello + "\xff\xff\xff\xff" + string(garbage)), // a length of 4 GiB
		say(hello + "\x00\x00\x01\x00" + string(garbage)), // an eighth of what it promises
		say("\x16\x03\x01\x3f\xff" + string(garbage)),     // half a TLS record
		func(c *net.TCPConn) { _ = tls.Client(deafConn{c}, &tls.Config{ServerName: "localhost"}).Handshake() },
		func(c *net.TCPConn) { say("R")(c); _ = c.CloseWrite() },
		func(c *net.TCPConn) { say("\x16")(c); _, _ = c.SetLinger(0), c.Close() },
	}
}

func heapAndStacks() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

func TestNoiseOnAWorkersPortLeavesTheJobRunningAndMemoryFlat(t *testing.T) {
	// A round leaves more connections waiting than the port has places for handshakes.
	const rounds, perRound, places = 3, 1400, 512
	for name, files := range map[string]testca.Files{"plain": {}, "TLS": testca.New(t, "ours").Issue(t)} {
		t.Run(name, func(t *testing.T) {
			numbers, out, cfg := &numberSource{}, &countingSink[int64]{}, smallConfig(t)
			cfg.Workers, cfg.CheckpointInterval = 2, 50*time.Millisecond
			certify(&cfg, files)
			log, job := logOf(&cfg), shuffled(numbers, same, out)
			coordinator, workers := launchAll(t, job, cfg)
			flow := func() {
				limit := numbers.limit.Add(10_000)
				waitFor(t, "the output", func() bool { return out.committed() == limit })
			}
			flow()
			goroutines, quiet := runtime.NumGoroutine(), heapAndStacks()

			var sockets []net.Conn
			defer func() {
				for _, socket := range sockets {
					_ = socket.Close()
				}
			}()
			var memory []int64
			kinds := noises()
			for range rounds {
				for range perRound / len(kinds) {
					for _, noise := range kinds {
						socket, err := net.Dial("tcp", workers[0].Engine().Addr())
						require.NoError(t, err)
						sockets = append(sockets, socket)
						noise(socket.(*net.TCPConn))
					}
					numbers.limit.Add(10)
				}
				for _, slow := range sockets[len(sockets)-perRound:] {
					_, _ = slow.Write([]byte("R")) // one more byte, for those that are still read
				}
				flow()
				assert.Less(t, runtime.NumGoroutine(), goroutines+places+50)
				memory = append(memory, heapAndStacks()-quiet)
			}
			t.Log("bytes above the quiet level, after each round:", memory)
			// Handshakes that were all kept would pass this in the second round.
			assert.Less(t, slices.Max(memory), int64(places*32<<10))
			assert.Positive(t, log.count("turned a peer away"))
			assert.Less(t, log.count("turned a peer away"), 20)

			// A real peer still gets through to the crowded port, and is told that it is wrong here.
			cfg.Coordinator, cfg.Listen, cfg.ClusterName = workers[0].Engine().Addr(), "127.0.0.1:0", "west"
			visitor := logOf(&cfg)
			launch(t, job, cfg)
			visitor.await(t, `belongs to cluster "reprise"`)

			assert.Empty(t, coordinator.Status().Recoveries)
			assert.Zero(t, log.count("connection lost"))
			numbers.closed.Store(true)
			require.NoError(t, coordinator.Wait())
			assert.Equal(t, numbers.limit.Load(), out.committed())
		})
	}
}
