package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/internal/harness"
	"github.com/reprise-stream/reprise/perf/internal/result"
)

// demo runs a query twice, once with a kill, and compares the outputs.
func demo(ctx context.Context, args []string) (err error) {
	flags := cli.NewFlags("demo")
	listen := flags.String("listen", "127.0.0.1:0", "serve the second run's dashboard on `ADDR`")
	duration := flags.Duration("duration", 20*time.Second, "let the second run last that `TIME`, with the kill halfway")
	if err := cli.Parse(flags, args); err != nil {
		return err
	}
	if *duration < time.Second || *duration > 24*time.Hour {
		return cli.Usagef("--duration is %v, not from 1s to 24h", *duration)
	}
	dir, err := os.MkdirTemp("", "reprise-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	const query, events = "q5", 500_000
	plain, killed := filepath.Join(dir, "plain"), filepath.Join(dir, "killed")
	play := func(title, output string, more ...string) error {
		args := slices.Concat([]string{"--query", query, "--events", fmt.Sprint(events), "--workers", "3"}, more)
		fmt.Printf("== %s\n$ perf run %s\n", title, strings.Join(args, " "))
		defer fmt.Println()
		return harness.Run(ctx, append(args, "--output", output))
	}
	if err := play("Three workers find the auctions with the most bids.", plain); err != nil {
		return err
	}
	paced := []string{"--rate", fmt.Sprintf("%.0f", events/duration.Seconds()), "--kill", fmt.Sprint("worker1@", *duration/2), "--listen", *listen}
	if err := play("Again, at a steady pace, and one of them is killed. Open the dashboard to watch.", killed, paced...); err != nil {
		return err
	}
	want, err := result.ReadOutput(query, plain)
	if err != nil {
		return err
	}
	if err := result.Check(query, killed, want); err != nil {
		return err
	}
	fmt.Printf("== Both runs committed the same %d rows: none lost, none repeated.\n", want.Len())
	return nil
}
