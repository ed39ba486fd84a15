package kafka

// A lane's mark is a record in partition 0 of a compacted topic, written in the same
// transaction as the output. An offset of a consumer group could hold it too. But that
// takes one more round trip, and Kafka forgets it after a week of silence, after which
// a restored checkpoint would be written again.
//
// A new lane gets the zero mark when it is claimed. So a lane without one has lost it.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reprise-stream/reprise/stream"
)

// The key of a mark is its lane, and its value is, little-endian:
//
//	version (1) | incarnation (8) | position (8) | sum (8)
const (
	markVersion = 1
	markBytes   = 25
)

func appendMark(dst []byte, mark stream.Mark) []byte {
	dst = append(dst, markVersion)
	for _, n := range [...]uint64{mark.Incarnation, mark.Position, mark.Sum} {
		dst = binary.LittleEndian.AppendUint64(dst, n)
	}
	return dst
}

func parseMark(data []byte) (stream.Mark, error) {
	if len(data) != markBytes || data[0] != markVersion {
		return stream.Mark{}, permanentf("%.32x is not a mark of version %d", data, markVersion)
	}
	number := binary.LittleEndian.Uint64
	return stream.Mark{Incarnation: number(data[1:]), Position: number(data[9:]), Sum: number(data[17:])}, nil
}

// readMark returns the last committed mark of a lane, whose writers must be fenced. It
// searches ever longer tails of the topic, as a busy lane's mark is near the end.
func readMark(ctx context.Context, client *kgo.Client, topic, lane string) (mark stream.Mark, found bool, err error) {
	info, err := describeOne(ctx, client, topic)
	if err != nil {
		return mark, false, err
	}
	if info.leaders[0] == noLeader {
		return mark, false, kerr.LeaderNotAvailable
	}
	id, admin := partitionID{topic, 0}, kadm.NewClient(client)
	first, err := offsetOf(ctx, id, admin.ListStartOffsets)
	if err != nil {
		return mark, false, err
	}
	end, err := offsetOf(ctx, id, admin.ListEndOffsets)
	if err != nil {
		return mark, false, err
	}
	decompressor := kgo.DefaultDecompressor()
	for tail := int64(1 << 10); ; tail *= 16 {
		from, search := max(first, end-tail), markSearch{lane: lane, open: make(map[int64]*kgo.Record)}
		for offset := from; offset < end; {
			request := fetch{broker: info.leaders[0], everything: true, wants: []fetchPartition{{id, info.id, offset}}}
			answer := request.send(ctx, client, decompressor)[0]
			if answer.err == nil && answer.next == offset {
				answer.err = fmt.Errorf("%v gives nothing at offset %d, before its end at %d", id, offset, end)
			}
			if answer.err != nil {
				return mark, false, answer.err
			}
			search.take(answer.records, end)
			offset = answer.next
		}
		switch {
		case len(search.open) > 0:
			return mark, false, errors.New("a transaction of the lane is still open")
		case search.last != nil:
			mark, err = parseMark(search.last.Value)
			return mark, true, err
		case from == first:
			return mark, false, nil
		}
	}
}

// A markSearch follows the outcomes of one lane's transactions. Reading only what is
// committed would be simpler, but would wait for the open transactions of other lanes.
type markSearch struct {
	lane string
	// open holds the marks whose transactions have not ended, by producer.
	open map[int64]*kgo.Record
	last *kgo.Record
}

func (s *markSearch) take(records []*kgo.Record, end int64) {
	const commitMarker = "\x00\x01" // the type in a control record's key, after its version
	for _, record := range records {
		switch mark := s.open[record.ProducerID]; {
		case record.Offset >= end:
			return
		case record.Attrs.IsControl():
			delete(s.open, record.ProducerID)
			committed := len(record.Key) >= 4 && string(record.Key[2:4]) == commitMarker
			if mark != nil && committed && (s.last == nil || mark.Offset > s.last.Offset) {
				s.last = mark
			}
		case string(record.Key) == s.lane && record.Attrs.IsTransactional():
			s.open[record.ProducerID] = record
		}
	}
}
