// Package reprise runs stream processing jobs inside a Go program.
//
// A job is written with packages stream and table. [Run] runs it in this process.
// [Start] takes a [Config], which can keep the job's state across restarts and make
// the program one worker of a cluster. [Serve] does that for as long as the
// program serves requests. [Open] gives an [Engine] for several jobs.
//
// When a worker dies, only its tasks restart, and they repeat exactly what they did
// before, so output stays exactly-once.
package reprise
