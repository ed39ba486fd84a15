// Command reprise watches and steers running jobs, reads what they have stored, and
// checks their settings. Run it with --help, or see docs/operations/command-line.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	a := app{env: os.Environ(), stdout: os.Stdout, stderr: os.Stderr, columns: columnsOf(os.Stderr)}
	os.Exit(a.run(ctx, os.Args[1:]))
}
