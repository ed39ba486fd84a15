package clustertest

import (
	"testing"

	"github.com/reprise-stream/reprise"
)

// services connects a worker to the outside programs of the integration tests.
var services []func(*reprise.Config) error

func TestMain(m *testing.M) {
	Main(services...)
	m.Run()
}
