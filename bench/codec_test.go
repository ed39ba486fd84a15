package bench

import (
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/encoding"
)

type codedBid[Text ~string] struct {
	Auction, Bidder, Price, At int64
	Channel, URL, Extra        Text
}

func newCodedBid[Text ~string]() codedBid[Text] {
	return codedBid[Text]{1007, 1013, 73_134, 1.7e12, "Google", "https://example.com/item?id=1007", "qwertyuiopasdfghjklzxcvbnmq"}
}

func appendBidByHand(dst []byte, bid *codedBid[string]) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(bid.Auction))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(bid.Bidder))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(bid.Price))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(bid.At))
	dst = append(binary.AppendUvarint(dst, uint64(len(bid.Channel))), bid.Channel...)
	dst = append(binary.AppendUvarint(dst, uint64(len(bid.URL))), bid.URL...)
	return append(binary.AppendUvarint(dst, uint64(len(bid.Extra))), bid.Extra...)
}

// decodeBidByHand makes one copy that the three strings share, or with Text =
// []byte none at all.
func decodeBidByHand[Text string | []byte](src []byte, numbers *[4]int64, texts *[3]Text) error {
	if len(src) < 32 {
		return io.ErrUnexpectedEOF
	}
	for i := range numbers {
		numbers[i] = int64(binary.LittleEndian.Uint64(src[8*i:]))
	}
	src = src[32:]
	all, at := Text(src), 0
	for i := range texts {
		length, n := binary.Uvarint(src[at:])
		at += n
		if n <= 0 || length > uint64(len(src)-at) {
			return io.ErrUnexpectedEOF
		}
		texts[i] = all[at : at+int(length)]
		at += int(length)
	}
	return nil
}

// againstHand runs two loops in turns, so that both meet the same noise. It reports
// the time of each, and the planned codec's rate as a fraction of the other's.
func againstHand(b *testing.B, planned, byHand func() error) {
	const turn = 1000
	var spent [2]time.Duration
	for b.Loop() {
		for i, run := range []func() error{planned, byHand} {
			began := time.Now()
			for range turn {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
			spent[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent[0])/float64(b.N*turn), "ns/record")
	b.ReportMetric(float64(spent[1])/float64(b.N*turn), "hand-ns/record")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "of-hand-rate")
	b.ReportMetric(testing.AllocsPerRun(turn, func() { _ = planned() }), "allocs/record")
}

func benchmarkDecode[Text ~string, HandText string | []byte](b *testing.B, src []byte) {
	codec, err := encoding.NewCodec[codedBid[Text]]()
	require.NoError(b, err)
	var (
		bid     codedBid[Text]
		slab    encoding.Slab
		numbers [4]int64
		texts   [3]HandText
	)
	againstHand(b, func() error {
		_, err := codec.Decode(src, &bid, &slab)
		return err
	}, func() error { return decodeBidByHand(src, &numbers, &texts) })
	require.Equal(b, newCodedBid[Text](), bid)
	require.Equal(b, string(bid.Extra), string(texts[2]))
}

// BenchmarkCodec compares the codec that is planned from a 100-byte bid's type
// with one written by hand for the same bytes.
func BenchmarkCodec(b *testing.B) {
	bid := newCodedBid[string]()
	src := appendBidByHand(nil, &bid)
	b.Run("op=encode", func(b *testing.B) {
		codec, err := encoding.NewCodec[codedBid[string]]()
		require.NoError(b, err)
		var planned, byHand []byte
		againstHand(b, func() error {
			planned = codec.Append(planned[:0], &bid)
			return nil
		}, func() error {
			byHand = appendBidByHand(byHand[:0], &bid)
			return nil
		})
		require.Equal(b, byHand, planned)
	})
	b.Run("op=decode/text=view", func(b *testing.B) { benchmarkDecode[encoding.View, []byte](b, src) })
	b.Run("op=decode/text=string", func(b *testing.B) { benchmarkDecode[string, string](b, src) })
}
