package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reprise-stream/reprise/internal/testutil/cli"
	"github.com/reprise-stream/reprise/perf/nexmark"
)

// A Report is what a run measured. docs/internals/nexmark.md explains the fields.
type Report struct {
	Query            string           `json:"query"`
	Workers          int              `json:"workers"`
	Parallelism      int              `json:"parallelism"`
	Events           int64            `json:"events"`
	WallSeconds      float64          `json:"wall_seconds"`
	StreamSeconds    float64          `json:"stream_seconds"`
	CPUSeconds       float64          `json:"cpu_seconds"`
	Checkpoints      int64            `json:"checkpoints"`
	Handovers        int64            `json:"handovers"`
	Coordinators     int              `json:"coordinators"`
	SpilledBytes     int64            `json:"spilled_bytes"`
	DeterminantBytes int64            `json:"determinant_bytes"`
	Counters         map[string]int64 `json:"counters"`
	Recoveries       []Recovery       `json:"recoveries"`
	Savepoint        string           `json:"savepoint,omitempty"`
}

// A Recovery is one of a Report.
type Recovery struct {
	Kind           string  `json:"kind"`
	Cause          string  `json:"cause"`
	TasksRestarted int     `json:"tasks_restarted"`
	TasksTotal     int     `json:"tasks_total"`
	GapMillis      float64 `json:"gap_ms"`
	DetectMillis   float64 `json:"detect_ms"`
	RestoreMillis  float64 `json:"restore_ms"`
	ReplayMillis   float64 `json:"replay_ms"`
	CatchUpMillis  float64 `json:"catch_up_ms"`
}

func (h *harness) newReport() *Report {
	s := h.running.Status()
	r := &Report{
		Query: h.query, Workers: h.workers, Parallelism: cmp.Or(h.cfg.Parallelism, h.cfg.Workers, 1),
		Events: s.Records, Checkpoints: s.Checkpoints, SpilledBytes: s.SpilledBytes,
		DeterminantBytes: s.DeterminantBytes, Counters: s.Counters, Recoveries: []Recovery{},
		Handovers: s.Handovers, Coordinators: 1,
	}
	if h.elected != nil {
		r.Coordinators = h.elected.coordinators()
	}
	if h.stopped {
		r.Savepoint = cli.Redact(h.savepoint)
	}
	tasks := 0
	for _, chain := range s.Chains {
		tasks += len(chain.Tasks)
	}
	for _, each := range s.Recoveries {
		kind := "local"
		if each.Global {
			kind = "global"
		}
		r.Recoveries = append(r.Recoveries, Recovery{
			Kind: kind, Cause: cli.Redact(each.Cause), TasksRestarted: each.Tasks, TasksTotal: tasks,
			GapMillis:    millis(each.Detect + each.Restore + each.Replay),
			DetectMillis: millis(each.Detect), RestoreMillis: millis(each.Restore),
			ReplayMillis: millis(each.Replay), CatchUpMillis: millis(each.CatchUp),
		})
	}
	return r
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// writeReport does nothing without a path, and empties the file without a report.
func writeReport(path string, r *Report) (err error) {
	if path == "" {
		return nil
	}
	var text []byte
	if r != nil {
		text, err = json.MarshalIndent(r, "", "  ")
		text = append(text, '\n')
	}
	if err == nil {
		err = os.WriteFile(path, text, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

func (r *Report) summarize() {
	fmt.Printf("%s: %d events in %.2f s, with %.2f s of CPU\n", r.Query, r.Events, r.StreamSeconds, r.CPUSeconds)
	fmt.Printf("%s, %d bytes of determinants, %d bytes spilled\n",
		english.Plural(int(r.Checkpoints), "checkpoint", ""), r.DeterminantBytes, r.SpilledBytes)
	if r.Handovers > 0 || r.Coordinators > 1 {
		fmt.Printf("%s handed over, %s\n", english.Plural(int(r.Handovers), "task", ""), english.Plural(r.Coordinators, "coordinator", ""))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Counters)) {
		fmt.Printf("%s: %d\n", name, r.Counters[name])
	}
	if r.Counters[nexmark.LateCounter] > 0 {
		fmt.Println("Rows may be wrong: the input is more than 4 s out of order.")
	}
	for _, each := range r.Recoveries {
		fmt.Printf("%s recovery (%s): %d of %d tasks restarted, live after %.1f ms\n",
			each.Kind, each.Cause, each.TasksRestarted, each.TasksTotal, each.GapMillis)
		fmt.Printf("  detect %.1f ms, restore %.1f ms, replay %.1f ms, catch-up %.1f ms\n",
			each.DetectMillis, each.RestoreMillis, each.ReplayMillis, each.CatchUpMillis)
	}
	if r.Savepoint != "" {
		fmt.Printf("stopped; go on with --restore %s\n", r.Savepoint)
	}
}
