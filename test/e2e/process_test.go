//go:build integration

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
)

// A process is one that must run until it is killed.
type process struct {
	*child.Process
	killed atomic.Bool
}

func spawn(t *testing.T, command child.Command) *process {
	p := &process{Process: childtest.Start(t, command)}
	var watching sync.WaitGroup
	watching.Go(func() {
		if state := p.Wait(); !p.killed.Load() {
			t.Errorf("%s ended by itself: %v", filepath.Base(command.Path), state)
		}
	})
	t.Cleanup(func() { kill(p); watching.Wait() })
	return p
}

// kill ends the processes all at once.
func kill(processes ...*process) {
	for _, p := range processes {
		p.killed.Store(true)
		_ = p.Signal(syscall.SIGKILL)
	}
	for _, p := range processes {
		p.Wait()
	}
}

const shownLogBytes = 16 << 10

// freePorts returns the first of some free ports. They lie below those that the system
// hands out, so that no connection takes one while its server is down.
func freePorts(t *testing.T, count int) int {
	run := 0
	for port := 20000 + os.Getpid()%10000; port < 32000; port++ {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", loopback(port))
		run++
		if err != nil {
			run = 0
		} else {
			require.NoError(t, listener.Close())
			if run == count {
				return port + 1 - count
			}
		}
	}
	require.FailNow(t, "no port is free")
	return 0
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func setting(t *testing.T, name string) string {
	require.NotEmpty(t, os.Getenv(name), "%s is not set; run this with scripts/test-integration", name)
	return os.Getenv(name)
}

// A broker is a Kafka that the test may kill.
type broker struct {
	t       *testing.T
	folder  string
	port    int
	log     *os.File
	process *process
}

func startBroker(t *testing.T) *broker {
	b := &broker{t: t, folder: t.TempDir(), port: freePorts(t, 2), log: childtest.Log(t, shownLogBytes)}
	b.start()
	return b
}

func (b *broker) start() {
	command := child.Program("../../scripts/kafka-server", setting(b.t, "REPRISE_KAFKA_JARS"), b.folder, strconv.Itoa(b.port))
	command.Stdout, command.Stderr = b.log, b.log
	b.process = spawn(b.t, command)
	await(b.t, "the broker to listen", func() bool {
		connection, err := net.Dial("tcp", loopback(b.port))
		return err == nil && connection.Close() == nil
	})
}
