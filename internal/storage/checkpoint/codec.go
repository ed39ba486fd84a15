package checkpoint

import "github.com/reprise-stream/reprise/encoding"

// Descriptions are stored with the codec for records. The fields of these types,
// and their order, are part of the file formats.
var (
	manifestCodec = encoding.LazyCodec[manifest]()
	layoutCodec   = encoding.LazyCodec[layout]()
	historyCodec  = encoding.LazyCodec[history]()
	headCodec     = encoding.LazyCodec[head]()
)

// decode returns a value that shares no memory with data.
func decode[T any](codec *encoding.Codec[T], data []byte) (*T, error) {
	value := new(T)
	return value, encoding.Whole(codec.DecodeCopy(data, value, nil))
}
