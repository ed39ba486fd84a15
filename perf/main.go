// Command perf runs the Nexmark queries on Reprise, with failures if asked, and
// checks their results. docs/internals/nexmark.md is its manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// A command is one word after "perf". Those without a summary are not listed.
type command struct {
	name, summary string
	run           func(ctx context.Context, args []string) error
}

var commands = []command{
	{"run", "run a query, on worker processes and with kills if asked", run},
	{"demo", "show that a kill leaves a query's output unchanged", demo},
	{"worker", "", work},
	{"generate", "write Nexmark events to a file", generate},
	{"check", "compare a query's output with the right answer", check},
	{"compare", "measure Reprise beside Flink, Kafka Streams and Jet", compareWithPeers},
	{"compare-node", "", runComparedNode},
	{"trial-worker", "", trialWorker},
	{"sim", "run jobs through failures in the simulator, and check them", simulate},
	{"chaos", "kill, stop and cut off real workers, and check the output", unleashChaos},
	{"chaos-process", "", chaosProcess},
	{"sabotage", "put bugs into the engine, and see that the checks catch each", breakOnPurpose},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := dispatch(ctx, os.Args[1:])
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "perf:", redact(err.Error()))
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return usagef("name a command\n\n%s", overview())
	}
	for _, c := range commands {
		if c.name == args[0] {
			return c.run(ctx, args[1:])
		}
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		fmt.Println(overview())
		return nil
	}
	return usagef("there is no command %q\n\n%s", args[0], overview())
}

func overview() string {
	var text strings.Builder
	text.WriteString("usage: perf COMMAND [FLAGS]\n\n")
	for _, c := range commands {
		if c.summary != "" {
			fmt.Fprintf(&text, "  %-10s%s\n", c.name, c.summary)
		}
	}
	return text.String() + "\nperf COMMAND --help lists a command's flags."
}
