package kafka

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheGraceForAMissingTopicRunsFromItsFirstReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &config{outageLimit: time.Minute}
		var failures outage
		bear := func(err error, d time.Duration) error {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
				if err := failures.record(c, err); err != nil {
					return err
				}
			}
			return nil
		}
		for range 2 {
			require.NoError(t, bear(io.EOF, 6*time.Second))
			require.NoError(t, bear(missingTopic("t"), 4*time.Second))
		}
		assert.True(t, isPermanent(bear(missingTopic("t"), 2*time.Second)))
	})
}
