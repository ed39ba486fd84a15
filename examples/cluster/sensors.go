package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/reprise-stream/reprise/stream"
)

const (
	sensorCount = 6
	tickLength  = 10 * time.Millisecond
)

type reading struct {
	Sensor  int
	At      time.Time
	Celsius float64
}

// sensors is an endless source with a split for each sensor. A position counts ticks since
// 1970, and a reading depends only on its sensor and tick. So a split can be read again.
type sensors struct{}

func (s sensors) Open(context.Context, stream.Instance) (stream.Reader[reading], error) {
	return s, nil
}
func (sensors) Close() error { return nil }

func (sensors) Splits() (stream.Listing, error) {
	listing := stream.Listing{Final: true}
	for id := range sensorCount {
		now := sensor{id, time.Now().UnixNano() / int64(tickLength)}
		listing.Splits = append(listing.Splits, stream.Split{Name: strconv.Itoa(id), Slot: id, Start: now.Position(nil)})
	}
	return listing, nil
}

func (sensors) OpenSplit(name string, position []byte) (stream.SplitReader[reading], error) {
	var s sensor
	_, err := fmt.Sscan(name+" "+string(position), &s.id, &s.tick)
	return &s, stream.Permanent(err)
}

type sensor struct {
	id   int
	tick int64
}

func (s *sensor) Read(batch *stream.Batch[reading]) error {
	for ; batch.Room() > 0; s.tick++ {
		at := time.Unix(0, s.tick*int64(tickLength))
		if wait := time.Until(at); wait > 0 && !batch.Replay() {
			batch.RetryAfter(wait)
			break
		}
		*batch.Add(s.tick) = reading{s.id, at, 20 + float64(s.id) + 5*math.Sin(float64(s.tick)/1000)}
	}
	return nil
}

func (s *sensor) Position(dst []byte) []byte { return strconv.AppendInt(dst, s.tick, 10) }
func (s *sensor) Place(tick int64) string    { return fmt.Sprintf("sensor %d, tick %d", s.id, tick) }
func (s *sensor) Close() error               { return nil }
