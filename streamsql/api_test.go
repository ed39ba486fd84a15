package streamsql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/reprisetest"
	"github.com/reprise-stream/reprise/stream"
	"github.com/reprise-stream/reprise/streamsql"
	"github.com/reprise-stream/reprise/table"
)

type place struct{ City string }

type everything struct {
	place
	Flag     bool
	Tiny     int8
	Byte     uint8
	Huge     uint64
	Single   float32
	Text     string `json:"words,omitempty"`
	Data     []byte
	At       time.Time
	Span     time.Duration
	Pointer  *int
	Nullable sql.NullString
	Home     place `sql:"address" json:"home"`
	Visits   []*place
	Scores   map[string][]int16
	Skipped  chan int `sql:"-" reprise:"-"`
}

func TestGoValuesComeBackAsTheyWent(t *testing.T) {
	records := []everything{{}, {
		place{"Porto"}, true, -128, 255, math.MaxUint64, 0.1, "a\x00\x01é", []byte{}, time.UnixMicro(-1).UTC(), -time.Minute, new(7),
		sql.NullString{Valid: true}, place{"Faro"}, []*place{nil, {"Braga"}}, map[string][]int16{"b": {1}, "a": nil}, nil,
	}}
	r := newRig(t)
	in, out := reprisetest.NewInput[everything](r.Driver), reprisetest.NewOutput[everything](r.Driver)
	require.NoError(t, streamsql.AddStream(r.catalog, "t", stream.From(r.job, "in", in)))
	result, err := streamsql.Query[everything](r.catalog, "q", "SELECT DISTINCT * FROM t WHERE words || city || address.city IS NOT NULL")
	require.NoError(t, err)
	result.To("out", out)
	r.Start(r.job)
	in.Send(records...)
	assert.Equal(t, records, out.Take())
}

func TestAStreamOfPointersHasTheColumnsOfTheirStruct(t *testing.T) {
	type visit struct {
		City string
		At   time.Time
		N    int64
	}
	r := newRig(t)
	in := reprisetest.NewInput[*visit](r.Driver)
	require.NoError(t, streamsql.AddStream(r.catalog, "t", stream.From(r.job, "in", in)))
	r.start("SELECT city, YEAR(`at`), n + 1 FROM t")
	in.Send(nil, &visit{"Porto", time.Unix(0, 0), 1}, nil)
	in.Send(&visit{"Faro", time.Unix(0, 0), 2})
	assert.Equal(t, []string{"NULL|NULL|NULL", "Porto|1970|2", "NULL|NULL|NULL", "Faro|1970|3"}, r.take())
}

func TestFieldsThatOnlyPassThroughStillRefuseNull(t *testing.T) {
	type visit struct {
		City string
		N    int
	}
	type result struct {
		N    int64
		City string
	}
	r := newRig(t)
	in, out, letters := reprisetest.NewInput[*visit](r.Driver), reprisetest.NewOutput[result](r.Driver), reprisetest.NewOutput[stream.DeadLetter](r.Driver)
	r.job.DeadLetters("letters", letters)
	require.NoError(t, streamsql.AddStream(r.catalog, "t", stream.From(r.job, "in", in)))
	results, err := streamsql.Query[result](r.catalog, "q", "SELECT n, city FROM t WHERE n IS DISTINCT FROM 0")
	require.NoError(t, err)
	results.To("out", out)
	r.Start(r.job)
	in.Send(&visit{"Porto", 1}, &visit{"Faro", 2}, &visit{"Beja", 3})
	in.Send(&visit{"Braga", 0}, &visit{"Lagos", 4}, nil, &visit{"Viseu", 5})
	in.Send(&visit{"Tomar", 6}, &visit{"Sines", 7})
	assert.Equal(t, []result{{1, "Porto"}, {2, "Faro"}, {3, "Beja"}, {4, "Lagos"}, {5, "Viseu"}, {6, "Tomar"}, {7, "Sines"}}, out.Take())
	require.Len(t, letters.Records(), 1)
	assert.Contains(t, letters.Records()[0].Cause, "it is NULL")
}

func TestLettersChangeTheirCaseInTextsOfAnyLength(t *testing.T) {
	r := newRig(t)
	in := reprisetest.NewInput[place](r.Driver)
	require.NoError(t, streamsql.AddStream(r.catalog, "t", stream.From(r.job, "in", in)))
	r.start("SELECT LOWER(city), UPPER(city) FROM t")
	var want []string
	letters := []rune("@AZ[`az{Quick-Brown9ÉtÉ Fox")
	for from := range letters {
		for to := from; to <= len(letters); to++ {
			text := string(letters[from:to])
			in.Queue(place{text})
			want = append(want, strings.ToLower(text)+"|"+strings.ToUpper(text))
		}
	}
	r.Settle()
	assert.Equal(t, want, r.take())
}

func TestAResultMustFitItsGoType(t *testing.T) {
	type result struct {
		Sensor   string
		TotalSum int64
	}
	r := newRig(t)
	r.readings("l")
	for query, want := range map[string]string{
		"SELECT sensor FROM l":                                      "the field TotalSum needs one column of its name, and the result has ROW<sensor STRING>",
		"SELECT sensor, v AS total_sum, ts FROM l":                  "the Go type has no field for the column ts",
		"SELECT sensor, v / 2.0 AS total_sum FROM l":                "TotalSum takes BIGINT, but the query gives DECIMAL",
		"SELECT sensor, SUM(v) AS total_sum FROM l GROUP BY sensor": "the result updates its rows, because of the aggregate here",
		"SELECT sensor, v AS total_sum FROM l ORDER BY v":           "ORDER BY without LIMIT is not supported",
		"SELECT 1; SELECT 2":                                        "expected one query",
	} {
		_, err := streamsql.Query[result](r.catalog, "q", query)
		assert.ErrorContains(t, err, `query "q": line 1`)
		assert.ErrorContains(t, err, want)
	}
	untimed := stream.From(r.job, "untimed", reprisetest.NewInput[int](r.Driver))
	assert.ErrorContains(t, streamsql.AddStream(r.catalog, "L", untimed), "its name is empty or taken")
	assert.ErrorContains(t, streamsql.AddStream(r.catalog, "u", untimed, streamsql.EventTime("at")), "it has no event time")
	assert.ErrorContains(t, streamsql.AddStream(streamsql.NewCatalog(stream.NewJob("other")), "u", untimed), "another job")
	assert.ErrorContains(t, streamsql.AddStream(r.catalog, "u", stream.Stream[int]{}), "before any step had produced it")
	assert.ErrorContains(t, streamsql.AddStream(r.catalog, "u", stream.Stream[struct{ Done chan int }]{}), "field Done: chan int has no SQL type")
}

// The rows of one number come from different tasks, so an insert can overtake the delete before it.
func TestATableEndsWithEachKeysRow(t *testing.T) {
	for seed := range uint64(20) {
		r := newRig(t, reprisetest.Faults(), reprisetest.Seed(seed), reprisetest.Parallelism(3))
		in, out := r.readings("l"), reprisetest.NewOutput[table.Change[int64, string]](r.Driver)
		sensors, err := streamsql.QueryTable[int64, string](r.catalog, "q", "SELECT SUM(v), sensor FROM l GROUP BY sensor")
		require.NoError(t, err)
		sensors.Changes().To("out", out)
		r.Start(r.job)
		in.Queue(read("a", 9, 1), read("b", 8, 2), read("c", 7, 3), read("a", 6, 1), read("b", 5, 1), read("c", 4, 1))
		r.Finish()
		final := map[int64]string{}
		for _, change := range out.Committed() {
			final[change.Key] = change.Value
			if change.Deleted {
				delete(final, change.Key)
			}
		}
		assert.Equal(t, map[int64]string{2: "a", 3: "b", 4: "c"}, final, "seed %d", seed)
	}
}

func TestARowThatFailsIsReportedOnceAndCountsAsAbsent(t *testing.T) {
	r := newRig(t)
	in, letters := r.readings("l"), reprisetest.NewOutput[stream.DeadLetter](r.Driver)
	r.job.DeadLetters("letters", letters)
	require.NoError(t, streamsql.AddFunction2(r.catalog, "share", func(of int64, sum int32) (int64, error) {
		if sum < 0 {
			return 0, errors.New("it is negative")
		}
		return of / int64(sum), nil
	}))
	r.start("SELECT share(12, SUM(v)) FROM l")
	in.Send(reading{}, read("a", 0, 2), read("a", 0, -2), read("a", 0, -1), read("a", 0, 4))
	r.Crash()
	assert.Equal(t, []string{"NULL", "-NULL", "6", "-6", "4"}, r.take())
	require.Len(t, letters.Records(), 2)
	assert.Equal(t, "function share: panic: runtime error: integer divide by zero", letters.Records()[0].Cause)
	assert.Equal(t, "{SUM(V):-1}", letters.Records()[1].Record)
}

func TestTheClockAndRandomValuesReplay(t *testing.T) {
	for seed := range uint64(10) {
		r := newRig(t, reprisetest.Faults(), reprisetest.Seed(seed), reprisetest.Parallelism(2))
		in := r.readings("l")
		r.start("WITH drawn AS (SELECT UUID() AS id, NOW() AS at FROM l WHERE RAND() < 2) SELECT DISTINCT id, at FROM drawn UNION ALL SELECT DISTINCT id, at FROM drawn")
		for range 3 {
			in.Queue(make([]reading, 5)...)
			r.Advance(time.Second)
			r.Crash() // The driver compares what comes out again.
		}
		ids := map[string]bool{}
		for _, row := range r.finish(cells) {
			id, _, _ := strings.Cut(row, "|")
			assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, id)
			ids[id] = true
		}
		assert.Len(t, ids, 30)
	}
}

func TestAJoinOnAPrimaryKeyStoresOnlyRowsThatWait(t *testing.T) {
	type item struct{ ID, V int64 }
	for _, from := range []string{"lots l JOIN bids b", "bids b JOIN lots l"} {
		r := newRig(t, reprisetest.MayFail())
		lots, bids := reprisetest.NewInput[item](r.Driver), reprisetest.NewInput[item](r.Driver)
		require.NoError(t, streamsql.AddStream(r.catalog, "lots", stream.From(r.job, "lots", lots), streamsql.PrimaryKey("id")))
		require.NoError(t, streamsql.AddStream(r.catalog, "bids", stream.From(r.job, "bids", bids)))
		r.start("SELECT l.v, b.v FROM " + from + " ON l.id = b.id")
		lots.Send(item{1, 10}, item{2, 20})
		lotsAlone := r.StateSize()
		bids.Send(item{1, 1}, item{3, 2})
		r.Checkpoint()
		bids.Send(item{3, 3}, item{1, 4})
		assert.Equal(t, []string{"10|1", "10|4"}, r.take())

		lots.Send(item{3, 30}, item{3, 30})
		r.Crash()
		bids.Send(item{3, 5})
		assert.Equal(t, []string{"30|2", "30|3", "30|5"}, r.take())
		assert.Equal(t, lotsAlone/2*3, r.StateSize())

		lots.Send(item{3, 31})
		assert.ErrorContains(t, r.Err(), "another row with this primary key")
		assert.ErrorContains(t, r.Err(), "{ID:3}")
	}
}

func TestAPrimaryKeyChangesNoResult(t *testing.T) {
	type item struct{ ID, V int64 }
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, reprisetest.Faults(), reprisetest.Seed(seed), reprisetest.Parallelism(1+int(seed%3)))
		lots, bids := reprisetest.NewInput[item](r.Driver), reprisetest.NewInput[item](r.Driver)
		require.NoError(t, streamsql.AddStream(r.catalog, "lots", stream.From(r.job, "lots", lots), streamsql.PrimaryKey("id")))
		require.NoError(t, streamsql.AddStream(r.catalog, "bids", stream.From(r.job, "bids", bids)))
		r.start("SELECT l.v, b.v FROM lots l JOIN bids b ON l.id = b.id")
		const ids = 1500
		var want []string
		for i, id := range random.Perm(ids) {
			lots.Queue(item{int64(id), int64(-id)})
			for range 4 {
				bid := item{random.Int64N(ids + 100), int64(i)}
				bids.Queue(bid)
				if bid.ID < ids {
					want = append(want, fmt.Sprint(-bid.ID, "|", bid.V))
				}
			}
			if i%500 == 0 {
				r.Settle()
			}
		}
		slices.Sort(want)
		assert.Equal(t, want, r.finish(cells), "seed %d", seed)
	}
}

func TestAPrimaryKeyNeedsColumnsOfItsOwn(t *testing.T) {
	r := newRig(t)
	places := stream.From(r.job, "in", reprisetest.NewInput[place](r.Driver))
	assert.ErrorContains(t, streamsql.AddStream(r.catalog, "a", places, streamsql.PrimaryKey("town")), `cannot have the column "town"`)
	assert.ErrorContains(t, streamsql.AddStream(r.catalog, "b", places, streamsql.PrimaryKey("city"), streamsql.PrimaryKey("city")), "already")
}
