package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/encoding"
	"github.com/reprise-stream/reprise/stream"
)

// The job in this file is Nexmark's q1 on 100-byte bids: its source decodes them
// from memory, a step converts the price, and its sink encodes the rows.

type euroRow[Text ~string] struct {
	Auction, Bidder, Millis, At int64
	Extra                       Text
}

// q1Code is what the job's author supplies.
type q1Code[Text ~string] struct {
	decode  func(src []byte, bid *codedBid[Text], slab *encoding.Slab) (rest []byte, err error)
	convert func(codedBid[Text]) euroRow[Text]
	// convertInto, if set, is used in place of convert.
	convertInto func(*codedBid[Text], *euroRow[Text])
	encode      func(dst []byte, row *euroRow[Text]) []byte
}

// plannedCode reads and writes with the codecs that the engine derives.
func plannedCode[Text ~string](tb testing.TB, convert func(codedBid[Text]) euroRow[Text]) q1Code[Text] {
	bids, err := encoding.NewCodec[codedBid[Text]]()
	require.NoError(tb, err)
	rows, err := encoding.NewCodec[euroRow[Text]]()
	require.NoError(tb, err)
	return q1Code[Text]{decode: bids.Decode, convert: convert, encode: rows.Append}
}

// handCode is the very code of the loop by hand, so all that it adds is the engine's.
var (
	handCode        = q1Code[encoding.View]{decode: borrowBid, convertInto: convertViewInto, encode: appendRow}
	handCodeByValue = q1Code[encoding.View]{decode: borrowBid, convert: convertView, encode: appendRow}
)

func convertViewInto(bid *codedBid[encoding.View], row *euroRow[encoding.View]) {
	row.Auction, row.Bidder, row.Millis, row.At, row.Extra = bid.Auction, bid.Bidder, bid.Price*908, bid.At, bid.Extra
}

func convertView(bid codedBid[encoding.View]) euroRow[encoding.View] {
	return euroRow[encoding.View]{bid.Auction, bid.Bidder, bid.Price * 908, bid.At, bid.Extra}
}

func convertString(bid codedBid[string]) euroRow[string] {
	return euroRow[string]{bid.Auction, bid.Bidder, bid.Price * 908, bid.At, bid.Extra}
}

func borrowBid(src []byte, bid *codedBid[encoding.View], _ *encoding.Slab) (rest []byte, err error) {
	if len(src) < 32 {
		return nil, io.ErrUnexpectedEOF
	}
	bid.Auction, bid.Bidder = int64(binary.LittleEndian.Uint64(src)), int64(binary.LittleEndian.Uint64(src[8:]))
	bid.Price, bid.At = int64(binary.LittleEndian.Uint64(src[16:])), int64(binary.LittleEndian.Uint64(src[24:]))
	src = src[32:]
	for _, text := range [...]*encoding.View{&bid.Channel, &bid.URL, &bid.Extra} {
		length, n := binary.Uvarint(src)
		if n <= 0 || length > uint64(len(src)-n) {
			return nil, io.ErrUnexpectedEOF
		}
		*text, src = encoding.View(unsafe.String(unsafe.SliceData(src[n:]), length)), src[n+int(length):]
	}
	return src, nil
}

func appendRow(dst []byte, row *euroRow[encoding.View]) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(row.Auction))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(row.Bidder))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(row.Millis))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(row.At))
	return append(binary.AppendUvarint(dst, uint64(len(row.Extra))), row.Extra...)
}

// tapeBids is how many bids a tape holds. Readers go round and round it.
const tapeBids = 4096

var bidTape = sync.OnceValue(func() (tape []byte) {
	bid := newCodedBid[string]()
	for i := range int64(tapeBids) {
		bid.Auction, bid.Price = 1000+i, 100+i*i
		tape = appendBidByHand(tape, &bid)
	}
	return tape
})

// rowBlock gathers encoded rows, and checksums them in place of a write.
type rowBlock struct {
	bytes []byte
	sum   uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (r *rowBlock) flushAbove(size int) {
	if len(r.bytes) > size {
		r.bytes, r.sum = r.bytes[:0], crc32.Update(r.sum, castagnoli, r.bytes)
	}
}

// q1ByHand is the ceiling: one loop, with no engine, codec or function value.
func q1ByHand(records int64) (sum uint32, err error) {
	var (
		bid  codedBid[encoding.View]
		out  rowBlock
		rest []byte
	)
	for range records {
		if len(rest) == 0 {
			rest = bidTape()
		}
		if rest, err = borrowBid(rest, &bid, nil); err != nil {
			return 0, err
		}
		out.bytes = appendRow(out.bytes, &euroRow[encoding.View]{bid.Auction, bid.Bidder, bid.Price * 908, bid.At, bid.Extra})
		out.flushAbove(pooledBufferBytes)
	}
	out.flushAbove(0)
	return out.sum, nil
}

// A usage is what the process has spent, up to a moment or between two.
type usage struct {
	wall, cpu time.Duration
	allocs    uint64
}

var usageOrigin = time.Now()

func usageNow() usage {
	var (
		memory runtime.MemStats
		times  syscall.Rusage
	)
	runtime.ReadMemStats(&memory)
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &times) // It fails only for bad arguments.
	return usage{time.Since(usageOrigin), time.Duration(times.Utime.Nano() + times.Stime.Nano()), memory.Mallocs}
}

func (u *usage) add(from, to usage) {
	*u = usage{u.wall + to.wall - from.wall, u.cpu + to.cpu - from.cpu, u.allocs + to.allocs - from.allocs}
}

// A meter watches the rows that reach a job's sinks. It leaves out the first
// ones, so that starting the job does not count as the cost of its records.
type meter struct {
	warmUp, records int64
	written         atomic.Int64
	from, to        usage
	// sum is the checksum of the last sink to prepare.
	sum atomic.Uint32
}

// meterStep is how many rows a sink counts at once.
const meterStep = 1024

func (m *meter) count(rows int64) {
	after := m.written.Add(rows)
	before := after - rows
	if before < m.warmUp && after >= m.warmUp {
		m.from = usageNow()
	}
	if end := m.warmUp + m.records; before < end && after >= end {
		m.to = usageNow()
	}
}

// tapeSource reads as many bids as a meter wants, in equal splits.
type tapeSource[Text ~string] struct {
	splits, perSplit int64
	q1Code[Text]
}

func (s tapeSource[Text]) Open(context.Context, stream.Instance) (stream.Reader[codedBid[Text]], error) {
	return s, nil
}

func (s tapeSource[Text]) Splits() (listing stream.Listing, _ error) {
	for i := range int(s.splits) {
		listing.Splits = append(listing.Splits, stream.Split{Name: fmt.Sprint(i), Slot: i})
	}
	listing.Final = true
	return listing, nil
}

func (s tapeSource[Text]) OpenSplit(_ string, position []byte) (stream.SplitReader[codedBid[Text]], error) {
	next, _ := binary.Varint(position)
	tape := bidTape()
	return &tapeSplit[Text]{tapeSource: s, next: next, rest: tape[int(next%tapeBids)*len(tape)/tapeBids:]}, nil
}

func (tapeSource[Text]) Close() error { return nil }

type tapeSplit[Text ~string] struct {
	tapeSource[Text]
	next int64
	rest []byte
	slab encoding.Slab
}

func (s *tapeSplit[Text]) Read(batch *stream.Batch[codedBid[Text]]) (err error) {
	for end := min(s.next+int64(batch.Room()), s.perSplit); s.next < end; s.next++ {
		if len(s.rest) == 0 {
			s.rest = bidTape()
		}
		if s.rest, err = s.decode(s.rest, batch.Add(s.next), &s.slab); err != nil {
			return err
		}
	}
	if s.next == s.perSplit {
		batch.End()
	}
	return nil
}

func (s *tapeSplit[Text]) Position(dst []byte) []byte { return binary.AppendVarint(dst, s.next) }
func (*tapeSplit[Text]) Place(offset int64) string    { return fmt.Sprint("bid ", offset) }

// meteredSink is also its own writer: each task gets a copy.
type meteredSink[Text ~string] struct {
	meter *meter
	q1Code[Text]
	out       rowBlock
	uncounted int64
}

func (s meteredSink[Text]) Open(context.Context, stream.Instance) (stream.Writer[euroRow[Text]], error) {
	return &s, nil
}

func (s *meteredSink[Text]) Write(row *euroRow[Text], _ time.Time) error {
	s.out.bytes = s.encode(s.out.bytes, row)
	s.out.flushAbove(pooledBufferBytes)
	s.uncounted++
	if s.uncounted == meterStep {
		s.meter.count(meterStep)
		s.uncounted = 0
	}
	return nil
}

func (s *meteredSink[Text]) Prepare(uint64) (stream.Prepared, error) {
	s.out.flushAbove(0)
	s.meter.count(s.uncounted)
	s.meter.sum.Store(s.out.sum)
	s.uncounted = 0
	return stream.Prepared{}, nil
}

func (*meteredSink[Text]) Commit(stream.Pending) error { return nil }
func (*meteredSink[Text]) Discard() error              { return nil }
func (*meteredSink[Text]) Close() error                { return nil }

// A pipeline is a way to lay q1 out. Its workers are engines in this process,
// joined by TCP if there are several.
type pipeline struct {
	name                 string
	workers, parallelism int
}

var (
	oneTask   = pipeline{"one-task", 1, 1}
	pipelines = []pipeline{oneTask, {"shuffle", 1, 2}, {"tcp", 2, 2}}
)

func q1Job[Text ~string](code q1Code[Text], p pipeline, m *meter) *stream.Job {
	job, splits := stream.NewJob("q1"), int64(p.parallelism)
	bids := stream.From[codedBid[Text]](job, "bids", tapeSource[Text]{splits, (m.warmUp + m.records) / splits, code})
	if p.parallelism > 1 {
		bids = bids.Rebalance()
	}
	if sink := (meteredSink[Text]{meter: m, q1Code: code}); code.convertInto != nil {
		stream.MapInto(bids, code.convertInto).To("rows", sink)
	} else {
		stream.Map(bids, code.convert).To("rows", sink)
	}
	return job
}

// runQ1 runs the job to its end.
func runQ1[Text ~string](tb testing.TB, code q1Code[Text], p pipeline, guarantee reprise.Guarantee, records int64) (*meter, reprise.Status) {
	m := &meter{warmUp: records / 4, records: records}
	cfg := reprise.DefaultConfig()
	cfg.Parallelism, cfg.Workers, cfg.Guarantee, cfg.StateDir = p.parallelism, p.workers, guarantee, tb.TempDir()
	cfg.Memory = 64 << 20
	if p.workers > 1 {
		cfg.Listen = "127.0.0.1:0"
	}
	var engines []*reprise.Execution
	for range p.workers {
		engine, err := reprise.Start(tb.Context(), q1Job(code, p, m), cfg)
		require.NoError(tb, err)
		engines = append(engines, engine)
		cfg.Coordinator = engines[0].Engine().Addr()
	}
	for _, engine := range engines {
		require.NoError(tb, engine.Wait())
	}
	require.Equal(tb, m.warmUp+m.records, m.written.Load())
	return m, engines[0].Status()
}

const recordsPerRun = 4_000_000

func reportUsage(b *testing.B, spent usage) {
	records := float64(b.N) * recordsPerRun
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent.wall)/records, "ns/record")
	b.ReportMetric(float64(spent.cpu)/records, "cpu-ns/record")
	b.ReportMetric(float64(spent.allocs)/records, "allocs/record")
}

// BenchmarkQ1 compares one task, with exactly-once on, against a loop written
// by hand that makes the same bytes. The two run in turns.
func BenchmarkQ1(b *testing.B) {
	b.Run("connectors=hand/step=MapInto", func(b *testing.B) { benchmarkQ1(b, handCode) })
	b.Run("connectors=hand/step=Map", func(b *testing.B) { benchmarkQ1(b, handCodeByValue) })
	b.Run("connectors=planned/step=Map", func(b *testing.B) { benchmarkQ1(b, plannedCode(b, convertView)) })
}

func benchmarkQ1(b *testing.B, code q1Code[encoding.View]) {
	var engine, byHand usage
	for b.Loop() {
		m, _ := runQ1(b, code, oneTask, reprise.ExactlyOnce, recordsPerRun)
		engine.add(m.from, m.to)
		from := usageNow()
		_, err := q1ByHand(recordsPerRun)
		byHand.add(from, usageNow())
		require.NoError(b, err)
	}
	reportUsage(b, engine)
	b.ReportMetric(float64(byHand.wall)/float64(b.N)/recordsPerRun, "hand-ns/record")
	b.ReportMetric(float64(byHand.wall)/float64(engine.wall), "of-hand-rate")
	b.ReportMetric(float64(byHand.cpu)/float64(engine.cpu), "of-hand-rate-by-cpu")
}

// BenchmarkPipeline measures whole jobs with causal logging, and in turns without
// it. Both keep the in-flight log and take checkpoints.
func BenchmarkPipeline(b *testing.B) {
	for _, p := range pipelines {
		b.Run("layout="+p.name+"/text=view", func(b *testing.B) { benchmarkPipeline(b, plannedCode(b, convertView), p) })
		b.Run("layout="+p.name+"/text=string", func(b *testing.B) { benchmarkPipeline(b, plannedCode(b, convertString), p) })
	}
}

func benchmarkPipeline[Text ~string](b *testing.B, code q1Code[Text], p pipeline) {
	var on, off usage
	var logged int64
	for b.Loop() {
		m, status := runQ1(b, code, p, reprise.ExactlyOnce, recordsPerRun)
		on.add(m.from, m.to)
		logged = status.DeterminantBytes * 1000 / status.Records
		m, status = runQ1(b, code, p, reprise.AtLeastOnce, recordsPerRun)
		off.add(m.from, m.to)
		require.Zero(b, status.DeterminantBytes)
	}
	reportUsage(b, on)
	b.ReportMetric(float64(logged)/1000, "logged-B/record")
	b.ReportMetric(float64(off.wall)/float64(b.N)/recordsPerRun, "unlogged-ns/record")
	b.ReportMetric(float64(off.wall)/float64(on.wall), "of-unlogged-rate")
}

func TestQ1MakesTheSameBytesAsTheLoopByHand(t *testing.T) {
	for _, code := range []q1Code[encoding.View]{handCode, handCodeByValue, plannedCode(t, convertView)} {
		m, _ := runQ1(t, code, oneTask, reprise.ExactlyOnce, 40_000)
		want, err := q1ByHand(m.written.Load())
		require.NoError(t, err)
		require.Equal(t, want, m.sum.Load())
	}
}

// Heartbeats and checkpoints allocate by the clock, so on a slow machine the count
// is not close to zero. It stays far from one for each record.
func TestTheRecordPathDoesNotAllocate(t *testing.T) {
	const records = 200_000
	for _, p := range pipelines {
		m, _ := runQ1(t, plannedCode(t, convertView), p, reprise.ExactlyOnce, records)
		require.Less(t, m.to.allocs-m.from.allocs, uint64(records/4), p.name)
	}
}
