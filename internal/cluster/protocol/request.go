package protocol

// A Request asks the coordinator for one thing. Unlike other messages it is not said
// again: if its connection breaks, the asker is told that the outcome is unknown.
type Request struct {
	Ticket uint64
	Status bool
	// Savepoint is the folder for one, and Stop makes it the job's end.
	Savepoint string
	Stop      bool
	// Parallelism, unless 0, asks for a rescale.
	Parallelism int
}

// A Reply answers the Request with the same Ticket. With Ticket 0 it gives every
// process the Status with which the job has ended.
type Reply struct {
	Ticket uint64
	Status *Status
	Fault  Fault
}
