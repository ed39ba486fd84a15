// Package replay is the recovery protocol, as state machines without I/O: events go in,
// and effects come out.
//
// When a worker is lost, the coordinator starts a new view, in which each of its tasks has
// a new incarnation. Every survivor that adopts the view stops listening to the lost worker.
// From there a new incarnation goes through the phases below. A task's first start is the
// same, with an empty log.
//
//	Phase            It ends when                                         In
//	Restoring        the last checkpoint is loaded; at once on a standby  gather.go
//	Gathering        every survivor has sent its prefix of the log        gather.go
//	Waiting          the back-off is over, and a predecessor has closed   gather.go
//	ReadingJournals  the journals of lost workers are in the log, too     gather.go
//	AwaitingClaims   every receiver has said which frames it holds        deduplicate.go
//	Replaying        the log's last turn has been repeated                session.go
//	Live             -                                                    session.go
//
// [Recoveries] takes all the tasks of one worker through the first four, and answers the
// other workers. A [Session] then takes one task through the rest, on that task's goroutine.
// The scenarios in testdata show both at work.
//
// Beyond the names that the user docs show, this package may change freely.
package replay

// A Phase is how far an incarnation has come.
type Phase uint8

// The phases, in order.
const (
	Restoring Phase = iota
	Gathering
	Waiting
	ReadingJournals
	AwaitingClaims
	Replaying
	Live
)

func (p Phase) String() string {
	return [...]string{"restoring", "gathering", "waiting", "reading journals", "awaiting claims", "replaying", "live"}[p]
}
