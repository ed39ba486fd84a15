package checkpoint

import (
	"errors"
	"sync"

	"github.com/reprise-stream/reprise/encoding"
)

// Descriptions are stored with the codec for records. The fields of these types,
// and their order, are part of the file formats.
var (
	manifestCodec = planOnce[manifest]()
	layoutCodec   = planOnce[layout]()
	historyCodec  = planOnce[history]()
	headCodec     = planOnce[head]()
)

type codec[T any] func() *encoding.Codec[T]

func planOnce[T any]() codec[T] {
	return sync.OnceValue(func() *encoding.Codec[T] {
		planned, err := encoding.NewCodec[T]()
		if err != nil {
			panic("checkpoint: " + err.Error())
		}
		return planned
	})
}

func (c codec[T]) encode(value *T) []byte { return c().Append(nil, value) }

// decode shares no memory with data.
func (c codec[T]) decode(data []byte) (*T, error) {
	value := new(T)
	rest, err := c().DecodeCopy(data, value, nil)
	if err == nil && len(rest) > 0 {
		err = errors.New("bytes follow the description")
	}
	return value, err
}
