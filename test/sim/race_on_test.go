//go:build race

package sim

// A run has one goroutine, so the race detector has nothing to find in more.
const defaultSeeds = 30
