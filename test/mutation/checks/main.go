// Command checks is the part of perf that "perf sabotage" builds with bugs. Without the
// Nexmark queries it compiles in a fraction of the time.
package main

import (
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/test/chaos"
	"github.com/reprise-stream/reprise/test/sim/simcmd"
)

func main() { cli.Main(simcmd.Command, chaos.Command, chaos.ProcessCommand) }
