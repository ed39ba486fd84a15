package operator

import "errors"

// A Reason says why a step leaves records out although nothing has failed.
type Reason struct {
	// Counter counts the records.
	Counter string
	Text    string
}

// maxLoggedDiscards is how many discards a task logs for each of a step's reasons.
const maxLoggedDiscards = 10

// A Discarder makes sure that no record is left out unseen.
type Discarder struct {
	c      *Context
	reason Reason
	cause  error
	seen   int
}

// NewDiscarder returns one task's Discarder.
func NewDiscarder(c *Context, reason Reason) *Discarder {
	return &Discarder{c: c, reason: reason, cause: errors.New(reason.Text)}
}

// Discard counts some records of one time and sends them to dead letters, as subject
// describes them. In a job without those it logs the first, but not their contents.
func (d *Discarder) Discard(at, records int64, subject func() string) {
	c := d.c
	c.Env.Count(d.reason.Counter, records)
	if c.HasDeadLetters() {
		c.Reject(subject(), d.cause)
		return
	}
	d.log("a record was left out; only the first are logged, so add dead letters to keep them all", at, records)
}

// Note counts a record that is no failure, and so no dead letter, and logs the first.
func (d *Discarder) Note(at int64) {
	d.c.Env.Count(d.reason.Counter, 1)
	d.log("a record was overruled; only the first are logged", at, 1)
}

func (d *Discarder) log(message string, at, records int64) {
	c := d.c
	if d.seen == maxLoggedDiscards {
		return
	}
	d.seen++
	if !c.Env.Live() {
		return
	}
	attributes := []any{"step", c.Name(), "cause", d.reason.Text, "event-time", Time(at), "records", records, "counter", d.reason.Counter}
	if c.watermark < endOfEventTime {
		attributes = append(attributes, "watermark", Time(c.watermark))
	}
	if origin := c.chain.origin; origin != nil {
		attributes = append(attributes, "place", origin.Place())
	}
	c.chain.logger.Warn(message, attributes...)
}

// HasDeadLetters reports whether the job has dead letters.
func (c *Context) HasDeadLetters() bool { return c.chain.deadLetter != nil }

// Discarding returns an Emit that discards each record.
func Discarding[T any](c *Context, reason Reason) Emit[T] {
	discarder := NewDiscarder(c, reason)
	return func(at int64, record *T) { discarder.Discard(at, 1, func() string { return Describe(record) }) }
}

// Diverting returns an Emit that counts records and sends them to an output port, or
// discards them if no step reads that.
func Diverting[T any](c *Context, port int, reason Reason) Emit[T] {
	if len(c.outputs[port]) == 0 {
		return Discarding[T](c, reason)
	}
	emit := Emitter[T](c, port)
	return func(at int64, record *T) {
		c.Env.Count(reason.Counter, 1)
		emit(at, record)
	}
}
