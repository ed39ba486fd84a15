package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise-stream/reprise/cmd/reprise/internal/inspect"
	"github.com/reprise-stream/reprise/task"
)

func (p *place) keys() *cobra.Command {
	command := &cobra.Command{
		Use:   "keys PLACE",
		Short: "List the keys and timers of a checkpoint or savepoint",
		Long: `List the keys and timers of a checkpoint or savepoint, task by task, in no set order.

Keys and values are shown as JSON. What a step has put after a key, such as a window's start,
follows it in hex. With --json each entry is one line.`,
		Example: "  reprise inspect keys /backups/nightly --step risk --values --limit 20",
	}
	var q inspect.Query
	flags := command.Flags()
	epoch := flags.Uint64("checkpoint", 0, checkpointUsage)
	flags.StringVar(&q.Step, "step", "", "list only the step of this `name`")
	flags.BoolVar(&q.Values, "values", false, "show the values too, and what steps keep without a key")
	list(p, command, "task", []string{"STEP", "STATE", "TASK", "KEY", "VALUE"}, entryRow,
		func(ctx context.Context, source *inspect.Source, visit func(inspect.Entry) error) error {
			q.Checkpoint = task.Epoch(*epoch)
			return source.Keys(ctx, q, visit)
		})
	return command
}

func entryRow(e inspect.Entry) []string {
	key, value := string(e.Key), string(e.Value)
	if e.Suffix != "" {
		key = strings.TrimSpace(key + " +" + e.Suffix)
	}
	if !e.At.IsZero() {
		value = "due " + e.At.Format(time.RFC3339Nano)
	} else if value == "" {
		value = size(int64(e.ValueBytes))
	}
	return []string{e.Step, e.State, strconv.Itoa(e.Task), key, value}
}

func (p *place) journal() *cobra.Command {
	command := &cobra.Command{
		Use:   "journal PLACE",
		Short: "List the determinants in a job's journals",
		Long: `List the determinants in a job's journals: what each task decided, in its order.

A job keeps journals if it commits immediately or takes pushed records. Reading one neither
fences nor seals it. With --json each determinant is one line, with its data in base64.`,
		Example: "  reprise inspect journal /var/lib/card-risk --limit 50",
	}
	list(p, command, "journal", []string{"JOURNAL", "CHAIN", "TASK", "OFFSET", "KIND", "THE TASK"}, determinantRow,
		func(ctx context.Context, source *inspect.Source, visit func(inspect.Determinant) error) error {
			return source.Determinants(ctx, visit)
		})
	return command
}

func determinantRow(d inspect.Determinant) []string {
	if d.Chain == "" {
		d.Chain = fmt.Sprintf("#%d", d.Vertex)
	}
	return []string{d.Journal + " " + d.State, d.Chain, strconv.Itoa(d.Task), strconv.FormatUint(d.Offset, 10), d.Kind, d.Says}
}

// alignedRows is how many rows are held back so that their columns line up.
const alignedRows = 1000

var errEnough = errors.New("the limit is reached")

// list makes a command print the items of a place as they are read.
func list[T any](p *place, command *cobra.Command, unit string, heading []string, row func(T) []string,
	each func(context.Context, *inspect.Source, func(T) error) error,
) {
	limit := command.Flags().Uint64("limit", 0, "stop after this `number` of lines (default: all)")
	command.Args, command.ValidArgsFunction = takes("PLACE"), completeFolders
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		return p.read(ctx, args[0], unit, func(source *inspect.Source, stopProgress func()) error {
			rows, count := [][]string{heading}, uint64(0)
			err := each(ctx, source, func(item T) error {
				// From here on the output itself shows progress.
				stopProgress()
				if p.json {
					p.out.jsonLine(item)
				} else {
					rows = append(rows, row(item))
					if len(rows) == alignedRows {
						p.out.columns(rows)
						rows = nil
					}
				}
				count++
				if count == *limit || p.out.err != nil {
					return errEnough
				}
				return context.Cause(ctx)
			})
			stopProgress()
			if !p.json && (count > 0 || err == nil) {
				p.out.columns(rows)
			}
			if errors.Is(err, errEnough) {
				return nil
			}
			return err
		})
	}
}
