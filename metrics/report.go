package metrics

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reprise-stream/reprise"
)

// A report sends one job's samples to a scrape.
type report struct {
	*catalogue
	samples chan<- prometheus.Metric
	jobName string
}

func (r report) send(f family, value float64, labels ...string) {
	labels = append([]string{r.jobName}, labels...)
	for i, label := range labels {
		// Prometheus refuses other bytes. Quoted, names that differ only in those still differ.
		if !utf8.ValidString(label) {
			labels[i] = strconv.Quote(label)
		}
	}
	sample, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(f.desc, err)
	}
	r.samples <- sample
}

func (r report) local(l reprise.LocalStatus) {
	current := localState(l)
	for _, state := range []string{"joining", "member", "draining", "ended", "failed"} {
		r.send(r.localState, flag(state == current), state)
	}
	r.send(r.localCoordinator, flag(l.Coordinates && !l.Ended))
}

func localState(l reprise.LocalStatus) string {
	switch {
	case l.Failed:
		return "failed"
	case l.Ended:
		return "ended"
	case l.Draining:
		return "draining"
	case l.Joined:
		return "member"
	}
	return "joining"
}

func (r report) job(s reprise.Status, t *totals) {
	r.send(r.running, flag(s.Running))
	r.send(r.problems, float64(len(s.Problems)))
	r.send(r.term, float64(s.Term))
	r.send(r.parallelism, float64(s.Parallelism))
	r.send(r.workers, float64(len(s.Workers)))
	r.send(r.handovers, float64(s.Handovers))
	r.send(r.spilled, float64(s.SpilledBytes))
	r.send(r.determinants, float64(s.DeterminantBytes))
	if t.counts != nil {
		r.send(r.records, float64(t.records))
	}
	for name, count := range t.counts {
		r.send(r.counts, float64(count), name)
	}
	r.checkpointing(s)
	r.recovering(s.Recoveries, t)
	r.pools(s.Workers)
	r.tasks(s.Chains)
}

func (r report) checkpointing(s reprise.Status) {
	r.send(r.checkpoints, float64(s.Checkpoints))
	r.send(r.failedCheckpoints, float64(s.FailedCheckpoints))
	if len(s.RecentCheckpoints) == 0 {
		return
	}
	last := s.RecentCheckpoints[len(s.RecentCheckpoints)-1]
	r.send(r.checkpointAt, timestamp(last.Began.Add(last.Duration)))
	r.send(r.checkpointLatency, last.Latency.Seconds())
	r.send(r.checkpointDuration, last.Duration.Seconds())
	r.send(r.checkpointNew, float64(last.Bytes))
}

func (r report) recovering(recoveries []reprise.Recovery, t *totals) {
	r.send(r.recoveries, float64(t.local), "local")
	r.send(r.recoveries, float64(t.global), "global")
	if len(recoveries) == 0 {
		return
	}
	latest := map[string]time.Time{}
	for _, recovery := range recoveries {
		scope := "local"
		if recovery.Global {
			scope = "global"
		}
		latest[scope] = recovery.Began
	}
	for scope, began := range latest {
		r.send(r.recoveryAt, timestamp(began), scope)
	}
	last := recoveries[len(recoveries)-1]
	r.send(r.recoveryStage, last.Detect.Seconds(), "detect")
	r.send(r.recoveryStage, last.Restore.Seconds(), "restore")
	r.send(r.recoveryStage, last.Replay.Seconds(), "replay")
	r.send(r.recoveryStage, last.CatchUp.Seconds(), "catch_up")
}

func (r report) pools(workers []reprise.WorkerStatus) {
	names := distinct{}
	for _, w := range workers {
		name := names.of(w.Name)
		r.send(r.poolSize, float64(w.Pool.Size), name, w.Zone)
		r.send(r.poolUsed, float64(w.Pool.Inflight), name, w.Zone, "inflight")
		r.send(r.poolUsed, float64(w.Pool.Receive), name, w.Zone, "receive")
		r.send(r.poolUsed, float64(w.Pool.Prefetch), name, w.Zone, "prefetch")
		r.send(r.poolUsed, float64(w.Pool.Causal), name, w.Zone, "causal")
	}
}

// tasks leaves the worker out of the labels, so that a task's series outlasts a move.
func (r report) tasks(chains []reprise.ChainStatus) {
	names := distinct{}
	for _, chain := range chains {
		name := names.of(chain.Name)
		for i, t := range chain.Tasks {
			number := strconv.Itoa(i)
			r.send(r.taskLive, flag(t.Live), name, number)
			r.send(r.taskStandbys, float64(len(t.Standbys)), name, number)
			r.send(r.taskIn, float64(t.RecordsIn), name, number)
			r.send(r.taskOut, float64(t.RecordsOut), name, number)
			r.send(r.taskBusy, t.Busy, name, number)
			r.send(r.taskBackpressure, t.Backpressure, name, number)
			if !t.Watermark.IsZero() {
				r.send(r.taskWatermark, timestamp(t.Watermark), name, number)
			}
		}
	}
}

// distinct marks names that repeat, since two series with the same labels fail the whole
// scrape. A step "a+b" and the steps "a" and "b" give their chains the same name.
type distinct map[string]bool

func (taken distinct) of(name string) string {
	for taken[name] {
		name += "'"
	}
	taken[name] = true
	return name
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
