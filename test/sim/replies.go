package sim

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/internal/cluster/protocol"
	"github.com/reprise-stream/reprise/internal/graph/dag"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/stream"
)

// A host.Service blocks its caller, and knows of one process only. So the simulator wires
// the same parts itself: a pushed request, an immediate callback, and a notice to the caller.

// replies is what the callers have received.
type replies struct {
	received []plan.Notice
	// calls are the requests that were acknowledged at the first try, and may have no answer yet.
	calls []call
	// answerer has last failed a request. It dies at the first checkpoint after doom.At.
	answerer *process
	doom     *Fault
}

type call struct {
	caller  *process
	request uint64
}

// addReplies answers each request with what a Stamp has chosen and stored, or fails it.
func (j *job) addReplies(input *dag.Step, requests *flow) {
	type message = host.Message[item]
	const name = "replies"
	w := j.w
	requests.read = true
	j.stamp("decide", *requests)
	decided := j.flows[len(j.flows)-1]
	decided.read = true
	bad := func(i item) bool { return mix(i.ID, w.Seed)%7 == 0 }
	good := func(i item) bool { return !bad(i) }
	messages := stream.Map(pick(j.random, decided.Stream, decided.Rebalance()), func(i item) message { return message{ID: host.CallID{Caller: 1, Number: i.ID}, Value: i} })
	messages = stream.TryMap(messages, func(m message) (message, error) {
		if good(m.Value) {
			return m, nil
		}
		w.replies.answerer = w.current
		return m, fmt.Errorf(rejection, m.Value.ID, m.Value.Sum)
	})
	// Apart from the sink, the task that fails a request may have no journal.
	messages = pick(j.random, messages, messages.Rebalance())
	j.rejected = append(j.rejected, func() []item { return only(decided.want(), bad) })

	input.ReplySink, input.OnNotice = name, w.recordNotice
	messages.To(name, newCallback(sink[message]{w, func(m *message) item { return m.Value }}, func(m message) {
		w.current.node.Notify(pushedStep, plan.Notice{ID: m.ID, Reply: binary.LittleEndian.AppendUint64(nil, m.Value.Sum)})
	})).CommitImmediately()
	sent := j.trustedRows(name, stream.Map(messages, func(m message) item { return m.Value }))
	j.verify(name, func() error { return j.compare(sent(), only(decided.want(), good)) })
	j.verify(name, func() error { return w.checkReplies(decided.want(), bad) })
}

func (w *world) recordNotice(notice plan.Notice) {
	if p := w.current; !p.dead {
		p.received[notice.ID.Number] = true
		w.replies.received = append(w.replies.received, notice)
	}
}

// isolateAnswerer cuts only the paths that a barrier does not take.
func (w *world) isolateAnswerer(f Fault) {
	const heldFor = 30 * ms
	p := w.replies.answerer
	if p == nil {
		return
	}
	for slot, other := range w.slots {
		works := func(a protocol.Assignment) bool { return w.view.Member(a.Worker).Name == other.name }
		if path := w.path(p.slot, slot); slot != w.leadingSlot && !slices.ContainsFunc(w.view.Tasks, works) {
			path.cutUntil = max(path.cutUntil, w.now+heldFor)
		}
	}
	w.disturbed(heldFor)
	f.At = w.now + heldFor/2
	w.replies.doom = &f
}

func (w *world) killAnswerer() {
	if p, f := w.replies.answerer, w.replies.doom; f != nil && w.now >= f.At {
		w.replies.doom = nil
		w.after(0, nil, func() { w.die(p, *f) })
	}
}

// checkReplies checks that all that any caller has received is what the job has stored.
func (w *world) checkReplies(decided []item, bad func(item) bool) error {
	stored := map[uint64]item{}
	for _, i := range decided {
		stored[i.ID] = i
	}
	for _, notice := range w.replies.received {
		i, found := stored[notice.ID.Number]
		switch {
		case !found || bad(i) != (notice.Failure != ""):
			return fmt.Errorf("request %#x got an answer of the wrong kind, or was never made", notice.ID.Number)
		case bad(i) && !strings.Contains(notice.Failure, fmt.Sprint("rejected ", i.ID)):
			return fmt.Errorf("request %#x failed without its cause: %s", i.ID, notice.Failure)
		case bad(i):
			w.count(FailuresReceived, 1)
		case binary.LittleEndian.Uint64(notice.Reply) != i.Sum && len(w.externalSystems.doubted) == 0:
			return fmt.Errorf("request %#x got a reply that the job has since contradicted", i.ID)
		default:
			w.count(RepliesReceived, 1)
		}
	}
	return nil
}

// awaitReplies calls then once every caller has its answer. Only one that has itself gone is
// not waited for.
func (w *world) awaitReplies(then func()) {
	for r := &w.replies; len(r.calls) > 0; r.calls = r.calls[1:] {
		c := r.calls[0]
		switch {
		case c.caller.received[c.request] || c.caller.gone() || w.over():
			continue
		case w.now > w.faultsOverAt+stuckAfter/2:
			w.violate("request %#x of %s got no answer", c.request, c.caller.name)
		default:
			w.after(ms, nil, func() { w.awaitReplies(then) })
		}
		return
	}
	then()
}
