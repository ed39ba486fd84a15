package reprise

import "time"

// Status is how a job stands. It is what the coordinator knows, so its lists of the
// past, and its counts of checkpoints and handovers, begin anew with each coordinator.
type Status struct {
	// Coordinator names the worker that gave it. If none answered it is empty, and the
	// rest is only the placement as this process last heard it, and its own bytes.
	Coordinator string
	// Term rises with each coordinator.
	Term uint64

	// Running says that the job has started and not ended. It stays set in a recovery.
	Running bool
	// Problems lists what keeps the job from committing now.
	Problems []Problem
	// Parallelism is how many tasks run each step that does not set its own.
	Parallelism int
	Workers     []WorkerStatus
	// Chains is the job's graph; each comes after its inputs.
	Chains []ChainStatus

	// Records is how many the sources have read, each counted once. Like Counters it
	// can lag by 50 ms, and starts from zero after a change of graph or parallelism.
	// After a Stop both can include reads past the savepoint.
	Records int64
	// Counters holds what the job's steps have counted, by name.
	Counters map[string]int64
	// Checkpoints is how many have completed, and FailedCheckpoints how many could not
	// be stored in time. Handovers counts the tasks that moved without a failure.
	Checkpoints, FailedCheckpoints, Handovers int64
	// SpilledBytes is how much of the logs has gone to disk, and DeterminantBytes
	// how much the tasks have written to their causal logs.
	SpilledBytes, DeterminantBytes int64
	// RecentCheckpoints lists the last 300 that completed, oldest first.
	RecentCheckpoints []Checkpoint
	// Recoveries lists the last 1,000, oldest first.
	Recoveries []Recovery
}

// A Problem is a checkpoint, source or sink that keeps failing, or a checkpoint or commit
// that has been held up for twice failure.timeout.
type Problem struct {
	Summary, Cause string
	// MayQuote says that Cause comes from a connector or a function, and can quote a record.
	MayQuote bool
	Since    time.Time
}

// LocalStatus is how one process stands in a job.
type LocalStatus struct {
	// Name is the worker's name.
	Name string
	// Joined says that the coordinator has admitted it, or is in this process.
	Joined, Coordinates, Draining bool
	// Ended says that its part is over, and Err what Wait returns.
	Ended bool
	Err   error
	// Failed says that Err comes neither from Close nor from the end of its context.
	Failed bool
}

// A WorkerStatus describes one member of a job.
type WorkerStatus struct {
	Name, Addr, Zone string
	Draining         bool
	Pool             PoolStatus
}

// A PoolStatus says what a worker's buffers hold, in bytes. The sum can pass Size,
// since a full pool lends from the heap.
type PoolStatus struct {
	Size, Inflight, Receive, Prefetch, Causal int64
}

// A ChainStatus describes steps that run together, between two shuffles.
type ChainStatus struct {
	Name  string
	Steps []string
	// Inputs holds the indexes of the chains that feed it.
	Inputs []int
	Tasks  []TaskStatus
}

// A TaskStatus describes one parallel instance of a chain. Its figures are at most a
// fifth of failure.timeout old.
type TaskStatus struct {
	// Worker is empty while the task has no place.
	Worker   string
	Standbys []string
	// Live says that it is neither restoring nor replaying.
	Live bool
	// Incarnation rises each time that the task starts. Its counts begin there, but for a
	// source's RecordsIn.
	Incarnation uint64
	// RecordsIn counts what it took from its source or other tasks, and RecordsOut what
	// it sent to other tasks. InRate and OutRate are the same for each second, lately.
	RecordsIn, RecordsOut int64
	InRate, OutRate       float64
	// Busy and Backpressure are the shares of time, from 0 to 1, in which it lately
	// worked, and in which it waited for its receivers.
	Busy, Backpressure float64
	// Watermark is zero if the task has none, or its input has ended.
	Watermark time.Time
}

// A Checkpoint is one that has completed.
type Checkpoint struct {
	ID    uint64
	Began time.Time
	// Latency is how long its barrier took to pass the last task, behind all the records
	// ahead of it. For the first after a failure it counts from the failure.
	Latency time.Duration
	// Duration lasts until it was complete.
	Duration time.Duration
	// Bytes is the size of its changes to keyed state.
	Bytes int64
}

// A Recovery runs from a failure until every restarted task is live. Further
// failures in that time are part of it. A stage that is not over is zero.
type Recovery struct {
	// Global says that the whole job went back to its last checkpoint.
	Global bool
	// Summary is Cause without the text of any error that can quote a record.
	Cause, Summary string
	// Tasks is how many restarted.
	Tasks int
	// Began is when the worker's connection broke, or else when it was last heard.
	Began time.Time
	// Detect lasts until the coordinator acts, Restore until the tasks have their
	// state and their logs, and Replay until they are live.
	Detect, Restore, Replay time.Duration
	// CatchUp follows, until a checkpoint shows that the backlog is through.
	CatchUp time.Duration
	// Live says that Replay is over.
	Live bool
}
