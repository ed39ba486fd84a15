// Command perf runs the Nexmark queries on Reprise, with failures if asked, checks their
// results, and compares their speed with that of other engines. It also starts the checks
// in test/. docs/internals/nexmark.md is its manual.
package main

import (
	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/compare"
	"github.com/reprise-stream/reprise/perf/internal/harness"
	"github.com/reprise-stream/reprise/perf/internal/trials"
	"github.com/reprise-stream/reprise/test/chaos"
	"github.com/reprise-stream/reprise/test/mutation"
	"github.com/reprise-stream/reprise/test/sim/simcmd"
)

var commands = []cli.Command{
	{Name: "run", Summary: "run a query, on worker processes and with kills if asked", Run: harness.Run},
	{Name: "demo", Summary: "show that a kill leaves a query's output unchanged", Run: demo},
	{Name: "generate", Summary: "write Nexmark events to a file", Run: generate},
	{Name: "check", Summary: "compare a query's output with the right answer", Run: check},
	{Name: "compare", Summary: "measure Reprise beside Flink, Kafka Streams and Jet", Run: compareWithPeers},
	simcmd.Command, chaos.Command, mutation.Command,

	// The processes that those start.
	harness.WorkerCommand, compare.NodeCommand, trials.WorkerCommand, chaos.ProcessCommand,
}

func main() { cli.Main(commands...) }
