package sim

import (
	"slices"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/dag"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/stream"
)

// A pusher is a host program. It pushes each record through any process until one
// acknowledges it, and then never again: so the record must survive.
type pusher struct {
	w      *world
	step   string
	codec  *encoding.Codec[item]
	unsure int
}

func (j *job) addPushed(name string, records []item) {
	_, pushed, codec := dag.Pushed[item]((*dag.Job)(j.Job), name)
	p := &pusher{w: j.w, step: name, codec: codec, unsure: len(records)}
	for _, record := range records {
		push := operator.Push{Producer: "host", Sequence: record.ID, Record: codec.Append(nil, &record)}
		j.w.after(time.Duration(record.At), nil, func() { p.push(push) })
	}
	// A push can be held up for any time, and must not be late for that.
	j.offer(stream.Stream[item](pushed).EventTime(item.time, time.Hour), func() []item { return slices.Clone(records) })
}

func (p *pusher) push(push operator.Push) {
	w := p.w
	if w.over() {
		return
	}
	through := pick(w.random, w.slots...)
	w.after(0, through, func() {
		through.node.Push(p.step, push.Append(nil), receipt(func(err error) {
			switch {
			case err != nil || through.dead || w.oneIn(20):
				w.count(PushesRepeated, 1)
				w.after(w.upTo(10*ms), nil, func() { p.push(push) })
			case !push.End:
				w.count(PushesAcknowledged, 1)
				if p.unsure--; p.unsure == 0 {
					w.after(0, nil, func() { p.push(operator.Push{End: true}) })
				}
			}
		}))
	})
}

type receipt func(error)

func (r receipt) Answer(err error) { r(err) }
