package statetest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise/connector/file"
	"github.com/reprise-stream/reprise/stream"
)

// A Row says that N was the Count-th number of its key.
type Row struct{ N, Count int64 }

// A Tally is a job that counts the numbers of each key.
type Tally struct {
	// Keys is a multiple of Splits, so each key's numbers come in order.
	Keys int64
	// Ballast is how many bytes, which do not compress, each key keeps as well.
	Ballast int
}

type tallied struct {
	Count   int64
	Ballast []byte
}

// Key returns a number's key.
func (y Tally) Key(n int64) int64 { return n % y.Keys }

// Job reads a feed and writes a Row for each number into a folder.
func (y Tally) Job(feed *Feed, out string) *stream.Job {
	job := stream.NewJob("tally")
	y.Step(stream.From(job, "numbers", feed), "count").To("rows", file.Sink[Row](out))
	return job
}

// Step adds only the step that counts.
func (y Tally) Step(numbers stream.Stream[int64], name string) stream.Stream[Row] {
	seen := stream.NewValueState[tallied]("seen")
	return stream.Process(stream.KeyBy(numbers, y.Key), name, func(c *stream.Context[int64, Row], n int64) error {
		before, found := seen.Get(c)
		if found && !bytes.Equal(before.Ballast, y.ballast(n-y.Keys)) {
			return fmt.Errorf("the state is not what number %d left", n-y.Keys)
		}
		seen.Set(c, tallied{before.Count + 1, y.ballast(n)})
		c.Emit(Row{n, before.Count + 1})
		return nil
	}, seen)
}

func (y Tally) ballast(n int64) (data []byte) {
	for random := rand.NewPCG(uint64(n), 0); len(data) < y.Ballast; {
		data = binary.LittleEndian.AppendUint64(data, random.Uint64())
	}
	return data
}

// Require fails the test unless a folder holds the right row for each number of a
// range, once, with each key's rows in order.
func (y Tally) Require(t testing.TB, out string, from, to int64) {
	t.Helper()
	rows, last := Output[Row](t, out), map[int64]int64{}
	for _, row := range rows {
		before, found := last[y.Key(row.N)]
		if row.N < from || row.N >= to || row.Count != row.N/y.Keys+1 || found && row.N != before+y.Keys {
			require.Failf(t, "wrong row", "%+v after %d, among the numbers from %d up to %d", row, before, from, to)
		}
		last[y.Key(row.N)] = row.N
	}
	require.Zero(t, to-from-int64(len(rows)), "rows are missing")
}

// Output returns what a file sink has committed.
func Output[T any](t testing.TB, dir string) (records []T) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for line := range bytes.Lines(data) {
			var record T
			require.NoError(t, json.Unmarshal(line, &record))
			records = append(records, record)
		}
	}
	return records
}
