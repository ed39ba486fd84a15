package source

import "time"

// A Reader is that of package stream, in this package's types.
type Reader[T any] interface {
	Splits() (Listing, error)
	OpenSplit(name string, position []byte) (SplitReader[T], error)
	Close() error
}

// A SplitReader is that of package stream, in this package's types.
type SplitReader[T any] interface {
	Read(batch *Batch[T]) error
	Position(dst []byte) []byte
	Place(offset int64) string
	Close() error
}

// A Split is a part of a source, which belongs to the task that owns its slot.
type Split struct {
	Name  string
	Slot  int
	Start []byte
}

// A Listing is that of package stream.
type Listing struct {
	Splits, Resume []Split
	Forget         []string
	Final          bool
	Retry          time.Duration
}

// An acknowledger is that of package stream. Acknowledge returns nil for a Reader
// that is none.
type acknowledger interface {
	Acknowledge() func(positions map[string][]byte)
}
