//go:build !linux

package bench

import (
	"testing"
	"time"
)

func newNap(*testing.B) func(time.Duration) { return time.Sleep }
