//go:build integration

package e2e

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// A process is one that must run until it is killed.
type process struct {
	*exec.Cmd
	killed atomic.Bool
	gone   chan struct{}
}

func spawn(t *testing.T, command *exec.Cmd) *process {
	p := &process{Cmd: command, gone: make(chan struct{})}
	_, err := command.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	go func() {
		defer close(p.gone)
		if err := command.Wait(); !p.killed.Load() {
			t.Errorf("%s ended by itself: %v", filepath.Base(command.Path), err)
		}
	}()
	t.Cleanup(func() { kill(p) })
	return p
}

func kill(processes ...*process) {
	for _, p := range processes {
		p.killed.Store(true)
		_ = p.Process.Kill() // It may be dead already.
	}
	for _, p := range processes {
		<-p.gone
	}
}

// newLog returns a file whose end is shown if the test fails.
func newLog(t *testing.T) *os.File {
	log, err := os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() {
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s", text[max(0, len(text)-16<<10):])
		}
		_ = log.Close()
	})
	return log
}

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
	b := &broker{t: t, folder: t.TempDir(), port: freePorts(t, 2), log: newLog(t)}
	b.start()
	return b
}

func (b *broker) start() {
	command := exec.Command("../../scripts/kafka-server", setting(b.t, "REPRISE_KAFKA_JARS"), b.folder, strconv.Itoa(b.port))
	command.Stdout, command.Stderr = b.log, b.log
	b.process = spawn(b.t, command)
	await(b.t, "the broker to listen", func() bool {
		connection, err := net.Dial("tcp", loopback(b.port))
		return err == nil && connection.Close() == nil
	})
}
