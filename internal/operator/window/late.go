package window

import (
	"fmt"
	"time"

	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/internal/graph/plan"
	"github.com/reprise-stream/reprise/internal/operator"
	"github.com/reprise-stream/reprise/task"
)

// Late is why a step leaves out a record, given what the watermark has done.
func Late(detail string) operator.Reason {
	return operator.Reason{Counter: plan.LateRecords, Text: "it is late: " + detail}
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

// appendOriginal encodes a record that travels with its partial, for dead letters to show.
// The codec is nil if records cannot be encoded, and then their text travels.
func appendOriginal[T any](dst []byte, codec *encoding.Codec[T], record *T) []byte {
	if codec == nil {
		return append(dst, operator.Describe(record)...)
	}
	return codec.Append(dst, record)
}

// describeLate returns the record that a partial was made of, or else what is known of them.
func describeLate[K, T, A any](codec *encoding.Codec[T], at int64, p *partial[K, A]) string {
	if p.Original != nil && codec == nil {
		return string(p.Original)
	}
	if p.Original != nil {
		var record T
		if _, err := codec.Decode(p.Original, &record, nil); err == nil {
			return operator.Describe(&record)
		}
	}
	return fmt.Sprintf("%d records of key %s, the last dated %s, combined as %s",
		p.Records, operator.Describe(&p.Key), operator.Time(at).Format(time.RFC3339Nano), operator.Describe(&p.Acc))
}
