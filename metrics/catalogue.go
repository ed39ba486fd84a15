package metrics

import "github.com/prometheus/client_golang/prometheus"

// jobLabel is on every metric. Prometheus keeps "job" for the scraped target.
const jobLabel = "job_name"

// A family is one metric, whatever its labels' values.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// A catalogue has every metric, by its name without the prefix.
type catalogue map[string]family

func newCatalogue() catalogue {
	c := catalogue{}
	c.gauge("local_state", "1 for this process's state in the job, and 0 for the others.", "state")
	c.gauge("local_coordinator", "1 if this process coordinates the job.")

	c.gauge("running", "1 once the job has started, also during a recovery.")
	c.gauge("problems", "How many things keep the job from committing. The status says which.")
	c.gauge("coordinator_term", "A number that rises with each coordinator.")
	c.gauge("parallelism", "Tasks for each step that does not set its own number.")
	c.gauge("workers", "Workers that are members of the job.")

	c.counter("records_read_total", "Records that the sources have read, each counted once.")
	c.counter("counts_total", "What the job's steps have counted.", "counter")
	c.counter("handovers_total", "Tasks that moved without a failure.")
	c.counter("spilled_bytes_total", "Bytes of logs that went to disk.")
	c.counter("determinant_bytes_total", "Bytes that tasks wrote to their causal logs.")

	c.counter("checkpoints_completed_total", "Checkpoints that completed.")
	c.counter("checkpoints_failed_total", "Checkpoints that could not be stored in time.")
	c.gauge("last_checkpoint_timestamp_seconds", "When the last checkpoint completed.")
	c.gauge("last_checkpoint_latency_seconds", "How long its barrier took to pass through the job.")
	c.gauge("last_checkpoint_duration_seconds", "How long it took to complete.")
	c.gauge("last_checkpoint_written_bytes", "What it added to the store.")

	c.counter("recoveries_total", "Recoveries after which all tasks were live.", "scope")
	c.gauge("last_recovery_timestamp_seconds", "When the last recovery of this scope began.", "scope")
	c.gauge("last_recovery_stage_seconds", "How long each stage of the last recovery took; 0 until it is over.", "stage")

	c.gauge("pool_size_bytes", "The size of a worker's pool of buffers.", "worker", "zone")
	c.gauge("pool_used_bytes", "What a worker's buffers hold. The sum can pass the size.", "worker", "zone", "purpose")

	c.gauge("task_live", "1 if the task is neither restoring nor replaying.", "chain", "task")
	c.gauge("task_standbys", "Standbys that the task has.", "chain", "task")
	c.counter("task_records_in_total", "Records that the task took since it last started.", "chain", "task")
	c.counter("task_records_out_total", "Records that it sent to other tasks since it last started.", "chain", "task")
	c.gauge("task_busy_ratio", "The share of time in which the task lately worked.", "chain", "task")
	c.gauge("task_backpressure_ratio", "The share of time in which it lately waited for its receivers.", "chain", "task")
	c.gauge("task_watermark_timestamp_seconds", "The task's watermark, if it has one.", "chain", "task")
	return c
}

func (c catalogue) gauge(name, help string, labels ...string) {
	c[name] = family{describe(name, help, labels), prometheus.GaugeValue}
}

func (c catalogue) counter(name, help string, labels ...string) {
	c[name] = family{describe(name, help, labels), prometheus.CounterValue}
}

func describe(name, help string, labels []string) *prometheus.Desc {
	return prometheus.NewDesc("reprise_"+name, help, append([]string{jobLabel}, labels...), nil)
}
