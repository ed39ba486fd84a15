package window

import (
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// Late is why a step leaves out a record, given what the watermark has done.
func Late(detail string) operator.Reason {
	return operator.Reason{Counter: "late-records", Text: "it is late: " + detail}
}

func closed() operator.Reason { return Late("its windows have closed") }

// Holds reports whether the windows around a time have bounds that can be held.
func (k Kind) Holds(at int64) bool { return k.clamp(at) == at }

// Refuse gives up on a record whose time the windows cannot hold. One without a time, such
// as a tombstone, is behind every watermark.
func Refuse[T any](c *operator.Context, at int64, record *T, late operator.Emit[T]) {
	if at == task.MinTime {
		late(at, record)
		return
	}
	c.Reject(operator.Describe(record),
		fmt.Errorf("its windows, around %s, would reach beyond the years that can be held", operator.Time(at).Format(time.RFC3339)))
}

// An originals carries single records along with their partials, for dead letters to
// show. It has no codec if they cannot be encoded, and then carries their text.
type originals[T any] struct{ codec *encoding.Codec[T] }

func newOriginals[T any]() originals[T] {
	codec, _ := encoding.NewCodec[T]()
	return originals[T]{codec}
}

func (o originals[T]) append(dst []byte, record *T) []byte {
	if o.codec == nil {
		return append(dst, operator.Describe(record)...)
	}
	return o.codec.Append(dst, record)
}

// describeLate returns the record that a partial was made of, or else what is known of them.
func describeLate[K, T, A any](o originals[T], at int64, p *partial[K, A]) string {
	if p.Original != nil && o.codec == nil {
		return string(p.Original)
	}
	if p.Original != nil {
		var record T
		if _, err := o.codec.Decode(p.Original, &record, nil); err == nil {
			return operator.Describe(&record)
		}
	}
	return fmt.Sprintf("%d records of key %s up to %s, combined as %s",
		p.Records, operator.Describe(&p.Key), operator.Time(at).Format(time.RFC3339Nano), operator.Describe(&p.Acc))
}
