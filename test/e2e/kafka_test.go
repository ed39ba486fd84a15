//go:build integration

package e2e

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/kafka"
	"github.com/reprise-stream/reprise/internal/testutil/child"
	"github.com/reprise-stream/reprise/internal/testutil/child/childtest"
	"github.com/reprise-stream/reprise/stream"
)

// kafkaTarget is read by Kafka's own Java consumer.
type kafkaTarget struct{}

func (kafkaTarget) create(t *testing.T, r role) { createTopic(t, r.Broker, r.Name) }

func (kafkaTarget) sink(r role) stream.Sink[row] {
	key := func(r row) string { return strconv.FormatInt(r.ID, 10) }
	return kafka.SinkOf([]string{r.Broker}, r.Name, kafka.Keyed(key, kafka.Text(), kafka.JSON[row]()))
}

func javaConsumer(t *testing.T, r role, mode string) child.Command {
	command := child.Program("java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", setting(t, "REPRISE_KAFKA_JARS")+"/*", "testdata/Watch.java", r.Broker, r.Name, mode)
	command.Stderr = os.Stderr
	return command
}

// parseRow returns a reader of the consumer's lines.
func parseRow(t *testing.T, see func(string, row)) func(line string) {
	return func(line string) {
		var found row
		if place, text, _ := strings.Cut(line, " "); assert.NoError(t, json.Unmarshal([]byte(text), &found), line) {
			see(place, found)
		}
	}
}

func (kafkaTarget) follow(t *testing.T, r role, see func(string, row)) {
	command := javaConsumer(t, r, "follow")
	command.OnLine = parseRow(t, see)
	spawn(t, command)
}

func (kafkaTarget) readAll(t *testing.T, r role) map[string]row {
	rows, command := make(map[string]row), javaConsumer(t, r, "once")
	command.OnLine = parseRow(t, func(place string, found row) { rows[place] = found })
	require.Zero(t, childtest.Start(t, command).Wait().ExitCode())
	return rows
}
