package metrics

import "github.com/prometheus/client_golang/prometheus"

// jobLabel is on every metric. Prometheus keeps "job" for the scraped target.
const jobLabel = "job_name"

// A family is one metric, whatever its labels' values.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

// A catalogue names every metric.
type catalogue struct {
	all []family

	localState, localCoordinator                                       family
	running, problems, term, parallelism, workers                      family
	records, counts, handovers, spilled, determinants                  family
	checkpoints, failedCheckpoints                                     family
	checkpointAt, checkpointLatency, checkpointDuration, checkpointNew family
	recoveries, recoveryAt, recoveryStage                              family
	poolSize, poolUsed                                                 family
	taskLive, taskStandbys, taskIn, taskOut                            family
	taskBusy, taskBackpressure, taskWatermark                          family
}

func newCatalogue() *catalogue {
	c := &catalogue{}

	c.localState = c.gauge("local_state", "1 for this process's state in the job, and 0 for the others.", "state")
	c.localCoordinator = c.gauge("local_coordinator", "1 if this process coordinates the job.")

	c.running = c.gauge("running", "1 once the job has started, also during a recovery.")
	c.problems = c.gauge("problems", "How many things keep the job from committing. The status says which.")
	c.term = c.gauge("coordinator_term", "A number that rises with each coordinator.")
	c.parallelism = c.gauge("parallelism", "Tasks for each step that does not set its own number.")
	c.workers = c.gauge("workers", "Workers that are members of the job.")

	c.records = c.counter("records_read_total", "Records that the sources have read, each counted once.")
	c.counts = c.counter("counts_total", "What the job's steps have counted.", "counter")
	c.handovers = c.counter("handovers_total", "Tasks that moved without a failure.")
	c.spilled = c.counter("spilled_bytes_total", "Bytes of logs that went to disk.")
	c.determinants = c.counter("determinant_bytes_total", "Bytes that tasks wrote to their causal logs.")

	c.checkpoints = c.counter("checkpoints_completed_total", "Checkpoints that completed.")
	c.failedCheckpoints = c.counter("checkpoints_failed_total", "Checkpoints that could not be stored in time.")
	c.checkpointAt = c.gauge("last_checkpoint_timestamp_seconds", "When the last checkpoint completed.")
	c.checkpointLatency = c.gauge("last_checkpoint_latency_seconds", "How long its barrier took to pass through the job.")
	c.checkpointDuration = c.gauge("last_checkpoint_duration_seconds", "How long it took to complete.")
	c.checkpointNew = c.gauge("last_checkpoint_written_bytes", "What it added to the store.")

	c.recoveries = c.counter("recoveries_total", "Recoveries after which all tasks were live.", "scope")
	c.recoveryAt = c.gauge("last_recovery_timestamp_seconds", "When the last recovery of this scope began.", "scope")
	c.recoveryStage = c.gauge("last_recovery_stage_seconds", "How long each stage of the last recovery took; 0 until it is over.", "stage")

	c.poolSize = c.gauge("pool_size_bytes", "The size of a worker's pool of buffers.", "worker", "zone")
	c.poolUsed = c.gauge("pool_used_bytes", "What a worker's buffers hold. The sum can pass the size.", "worker", "zone", "purpose")

	c.taskLive = c.gauge("task_live", "1 if the task is neither restoring nor replaying.", "chain", "task")
	c.taskStandbys = c.gauge("task_standbys", "Standbys that the task has.", "chain", "task")
	c.taskIn = c.counter("task_records_in_total", "Records that the task took since it last started.", "chain", "task")
	c.taskOut = c.counter("task_records_out_total", "Records that it sent to other tasks since it last started.", "chain", "task")
	c.taskBusy = c.gauge("task_busy_ratio", "The share of time in which the task lately worked.", "chain", "task")
	c.taskBackpressure = c.gauge("task_backpressure_ratio", "The share of time in which it lately waited for its receivers.", "chain", "task")
	c.taskWatermark = c.gauge("task_watermark_timestamp_seconds", "The task's watermark, if it has one.", "chain", "task")
	return c
}

func (c *catalogue) gauge(name, help string, labels ...string) family {
	return c.add(prometheus.GaugeValue, name, help, labels)
}

func (c *catalogue) counter(name, help string, labels ...string) family {
	return c.add(prometheus.CounterValue, name, help, labels)
}

func (c *catalogue) add(kind prometheus.ValueType, name, help string, labels []string) family {
	f := family{prometheus.NewDesc("reprise_"+name, help, append([]string{jobLabel}, labels...), nil), kind}
	c.all = append(c.all, f)
	return f
}
