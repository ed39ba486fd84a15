//go:build integration

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/stream"
)

// kafkaTarget is read by Kafka's own Java consumer.
type kafkaTarget struct{}

func (kafkaTarget) create(t *testing.T, r role) { createTopic(t, r.Broker, r.Name) }

func (kafkaTarget) sink(r role) stream.Sink[row] {
	key := func(r row) string { return strconv.FormatInt(r.ID, 10) }
	return kafka.SinkOf([]string{r.Broker}, r.Name, kafka.Keyed(key, kafka.Text(), kafka.JSON[row]()))
}

func javaConsumer(t *testing.T, r role, mode string) *exec.Cmd {
	command := exec.Command("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", setting(t, "REPRISE_KAFKA_JARS")+"/*", "testdata/Watch.java", r.Broker, r.Name, mode)
	command.Stderr = os.Stderr
	return command
}

func scanRows(t *testing.T, from io.Reader, see func(string, row)) {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		var found row
		if place, text, _ := strings.Cut(lines.Text(), " "); assert.NoError(t, json.Unmarshal([]byte(text), &found), lines.Text()) {
			see(place, found)
		}
	}
}

func (kafkaTarget) follow(t *testing.T, r role, see func(string, row)) {
	from, to := io.Pipe()
	var scanning sync.WaitGroup
	scanning.Go(func() { scanRows(t, from, see) })
	t.Cleanup(func() { _ = to.Close(); scanning.Wait() })
	command := javaConsumer(t, r, "follow")
	command.Stdout = to
	spawn(t, command)
}

func (kafkaTarget) readAll(t *testing.T, r role) map[string]row {
	output, err := javaConsumer(t, r, "once").Output()
	require.NoError(t, err)
	rows := make(map[string]row)
	scanRows(t, bytes.NewReader(output), func(place string, found row) { rows[place] = found })
	return rows
}
