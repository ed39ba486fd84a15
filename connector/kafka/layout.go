package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise/table"
)

// A Layout says how the records of a stream lie in those of Kafka. [Values], [Keyed],
// [Records] and [Changes] make one.
type Layout[T any] struct {
	// Each is nil if a Format lacks its half.
	decode func(from *kgo.Record, into *T) error
	encode func(dst []byte, record *T, at time.Time) ([]byte, error)

	// appendKey is nil unless a key's last record wins.
	appendKey func(dst []byte, record *T) []byte

	skipsTombstones bool
}

func (l Layout[T]) limitedTo(decodes, encodes bool) Layout[T] {
	if !decodes {
		l.decode = nil
	}
	if !encodes {
		l.encode, l.appendKey = nil, nil
	}
	return l
}

// Values is the layout of bare values. A source skips tombstones, and a sink writes
// no keys.
func Values[V any](value Format[V]) Layout[V] {
	return Layout[V]{
		skipsTombstones: true,
		decode:          func(from *kgo.Record, into *V) error { return inPart("value", value.Decode(from.Value, into)) },
		encode: func(dst []byte, record *V, at time.Time) ([]byte, error) {
			return appendField(appendNull(appendStart(dst, at)), "value", value, record)
		},
	}.limitedTo(value.Decode != nil, value.Encode != nil)
}

// Keyed is [Values] with a key, by which a sink chooses each record's partition.
func Keyed[K, V any](keyOf func(V) K, key Format[K], value Format[V]) Layout[V] {
	layout := Values(value)
	layout.encode = func(dst []byte, record *V, at time.Time) ([]byte, error) {
		k := keyOf(*record)
		return appendPair(dst, at, key, &k, value, record)
	}
	return layout.limitedTo(true, keyOf != nil && key.Encode != nil && value.Encode != nil)
}

// A Record is all that Kafka stores of one.
type Record[K, V any] struct {
	// Topic, Partition and Offset say where a source read it. A sink ignores them.
	Topic     string
	Partition int32
	Offset    int64
	// Time is its timestamp. For the zero time a sink writes the event time.
	Time  time.Time
	Key   K
	Value V
	// NoKey says that the key is null, and Tombstone that the value is.
	NoKey, Tombstone bool
	Headers          []Header
}

// A Header is a named part of a [Record]. Names may repeat.
type Header struct {
	Key   string
	Value []byte
}

// Records is the layout of whole records.
func Records[K, V any](key Format[K], value Format[V]) Layout[Record[K, V]] {
	return Layout[Record[K, V]]{
		decode: func(from *kgo.Record, into *Record[K, V]) error {
			into.Topic, into.Partition, into.Offset = from.Topic, from.Partition, from.Offset
			if from.Timestamp.UnixMilli() >= 0 {
				into.Time = from.Timestamp.UTC()
			}
			for _, header := range from.Headers {
				into.Headers = append(into.Headers, Header{header.Key, bytes.Clone(header.Value)})
			}
			into.NoKey, into.Tombstone = from.Key == nil, from.Value == nil
			return decodePair(from, key, &into.Key, value, &into.Value)
		},
		encode: func(dst []byte, record *Record[K, V], at time.Time) ([]byte, error) {
			if !record.Time.IsZero() {
				at = record.Time
			}
			dst, err := appendPair(dst, at, key, unless(record.NoKey, &record.Key), value, unless(record.Tombstone, &record.Value))
			for _, header := range record.Headers {
				dst = appendHeader(dst, header)
			}
			return dst, err
		},
	}.limitedTo(key.Decode != nil && value.Decode != nil, key.Encode != nil && value.Encode != nil)
}

// Changes is the layout of a compacted topic, in which a tombstone is a delete. Give
// such a source's stream to [table.FromChanges], and such a sink [table.Table.Changes].
// A record without a key is a bad one.
func Changes[K comparable, V any](key Format[K], value Format[V]) Layout[table.Change[K, V]] {
	return Layout[table.Change[K, V]]{
		decode: func(from *kgo.Record, into *table.Change[K, V]) error {
			if from.Key == nil {
				return errors.New("it has no key, so it is no row of a table")
			}
			into.Deleted = from.Value == nil
			return decodePair(from, key, &into.Key, value, &into.Value)
		},
		encode: func(dst []byte, change *table.Change[K, V], at time.Time) ([]byte, error) {
			return appendPair(dst, at, key, &change.Key, value, unless(change.Deleted, &change.Value))
		},
		appendKey: func(dst []byte, change *table.Change[K, V]) []byte {
			if longer, err := key.Encode(dst, &change.Key); err == nil {
				return longer
			}
			return dst // Whichever task gets the record rejects it.
		},
	}.limitedTo(key.Decode != nil && value.Decode != nil, key.Encode != nil && value.Encode != nil)
}

func decodePair[K, V any](from *kgo.Record, key Format[K], k *K, value Format[V], v *V) (err error) {
	if from.Key != nil {
		err = inPart("key", key.Decode(from.Key, k))
	}
	if from.Value != nil && err == nil {
		err = inPart("value", value.Decode(from.Value, v))
	}
	return err
}

func appendPair[K, V any](dst []byte, at time.Time, key Format[K], k *K, value Format[V], v *V) ([]byte, error) {
	dst, err := appendField(appendStart(dst, at), "key", key, k)
	if err != nil {
		return dst, err
	}
	return appendField(dst, "value", value, v)
}

func unless[T any](null bool, value *T) *T {
	if null {
		return nil
	}
	return value
}

// inPart says whether an error is of the key or of the value.
func inPart(part string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the record's %s: %w", part, err)
}
