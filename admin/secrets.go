package admin

import (
	"errors"
	"fmt"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/internal/operator"
)

// The text of an error can quote a record or a key, and nobody can tell where. So a reader
// without the token gets only texts that are made of names.
const withheld = "the cause can quote a record, so it takes the token to read it"

// A reader is whoever has made a request.
type reader struct{ trusted bool }

func (r reader) jobError(l reprise.LocalStatus) string {
	if r.trusted || !l.Failed && errors.Is(l.Err, reprise.ErrClosed) && errors.Unwrap(l.Err) == nil {
		return l.Err.Error()
	}
	if failed, is := errors.AsType[*operator.StepError](l.Err); is {
		return fmt.Sprintf("step %q has failed; %s", failed.Step, withheld)
	}
	return withheld
}

func (r reader) problemCause(p reprise.Problem) string {
	if r.trusted || !p.MayQuote {
		return p.Cause
	}
	return withheld
}

func (r reader) recoveryCause(recovery reprise.Recovery) string {
	if r.trusted {
		return recovery.Cause
	}
	return recovery.Summary
}
