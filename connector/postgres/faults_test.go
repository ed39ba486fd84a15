//go:build integration

package postgres_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reprise-stream/reprise"
	"github.com/reprise-stream/reprise/connector/host"
	"github.com/reprise-stream/reprise/connector/postgres"
	"github.com/reprise-stream/reprise/stream"
)

func (d *database) requireItems(want []item) {
	d.t.Helper()
	got, err := d.items()
	require.NoError(d.t, err)
	require.Equal(d.t, want, got)
}

func TestACommitTakesOneRoundTrip(t *testing.T) {
	d := newDatabase(t, keyedItems)
	r := newRelay(t, d.url)
	for i, sink := range []stream.Sink[item]{postgres.Append[item](r.url, "items"), postgres.Upsert[item](r.url, "items")} {
		c := claim(t, sink, uint64(1+i))
		before := r.trips.Load()
		c.write(itemOf(0))
		c.write(items(1, 100)...)
		assert.EqualValues(t, 2, r.trips.Load()-before)
	}
	d.requireItems(items(0, 100))
}

func TestALargeTranche(t *testing.T) {
	d := newDatabase(t, keyedItems)
	want := items(0, 50_000)
	want[0].Name = strings.Repeat("x", 9<<20)
	claim(t, postgres.Append[item](d.url, "items"), 1).write(want...)
	claim(t, postgres.Upsert[item](d.url, "items"), 2).write(want...)
	d.requireItems(want)
}

// cutAt returns a hook that cuts the first connection to carry a text.
func cutAt(text string) (hook *func([]byte) bool, cut chan struct{}) {
	var once sync.Once
	cut = make(chan struct{})
	return new(func(data []byte) (keep bool) {
		keep = true
		if bytes.Contains(data, []byte(text)) {
			once.Do(func() { keep = false; close(cut) })
		}
		return keep
	}), cut
}

func requireClosed(t *testing.T, c chan struct{}) {
	select {
	case <-c:
	default:
		require.Fail(t, "the fault did not happen")
	}
}

func TestALostConnectionWritesOnce(t *testing.T) {
	d := newDatabase(t, plainItems)
	r := newRelay(t, d.url)
	c := claim(t, postgres.Append[item](r.url, "items"), 1)

	hook, cut := cutAt("COMMIT")
	r.fromClient.Store(hook)
	c.write(items(0, 3000)...)
	requireClosed(t, cut)
	d.requireItems(items(0, 3000))

	hook, cut = cutAt("COMMIT")
	r.fromServer.Store(hook)
	c.write(items(3000, 3005)...)
	requireClosed(t, cut)
	c.write(itemOf(3005))
	d.requireItems(items(0, 3006))
}

func TestAPausedPredecessorLosesItsLocks(t *testing.T) {
	d := newDatabase(t, keyedItems)
	r := newRelay(t, d.url)
	paused := claim(t, postgres.Upsert[item](r.url, "items"), 1)
	paused.write(itemOf(0))

	resume := make(chan struct{})
	wake := sync.OnceFunc(func() { close(resume) })
	defer wake()
	r.fromClient.Store(new(func(data []byte) bool {
		if bytes.Contains(data, []byte("COMMIT")) && !bytes.Contains(data, []byte("BEGIN")) {
			<-resume
		}
		return true
	}))
	stale := items(0, 3000)
	stale[1].Name = "stale"
	late := paused.begin(stale...)
	d.await("EXISTS (SELECT FROM pg_stat_activity JOIN reprise_marks ON pid = backend WHERE backend_xid IS NOT NULL AND query LIKE 'INSERT%')")

	// Its own patience is longer, so no timeout of the server's lets the successor in.
	heir := claim(t, postgres.Upsert[item](d.url, "items", postgres.Patience(20*time.Second)), 2)
	assert.EqualValues(t, 1, heir.mark.Position)
	heir.write(items(1, 3)...)
	wake()
	err := <-late
	assert.ErrorContains(t, err, "another task has claimed")
	assert.False(t, isPermanent(err))
	heir.write(itemOf(3))
	d.requireItems(items(0, 4))
	assert.Empty(t, heir.log.String(), "the predecessor has disturbed its successor")
}

// A pooler gives the session of a client that has left to the next, of any application.
func TestASessionThatAPoolerHasPassedOnIsLeftAlone(t *testing.T) {
	d := newDatabase(t, plainItems)
	sink := postgres.Append[item](d.url, "items")
	claim(t, sink, 1).write(itemOf(0))
	other := &database{t: t, conn: connect(t, d.url)}
	other.exec("UPDATE reprise_marks SET (backend, backend_start) = (SELECT pid, backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid())")
	other.exec("BEGIN", "INSERT INTO items VALUES (2, 'item 2')")
	claim(t, sink, 2).write(itemOf(1))
	other.exec("COMMIT")
	d.requireItems(items(0, 3))
}

func TestALaneWithoutItsRowIsNotReclaimed(t *testing.T) {
	d := newDatabase(t, plainItems)
	c := claim(t, postgres.Append[item](d.url, "items"), 1)
	_, found, err := c.Appender.(stream.Reclaimer).Reclaim(lane)
	require.NoError(t, err)
	assert.True(t, found)
	d.exec("DELETE FROM reprise_marks")
	_, found, err = c.Appender.(stream.Reclaimer).Reclaim(lane)
	require.NoError(t, err)
	assert.False(t, found)
	assert.Empty(t, d.rows("reprise_marks"))
}

func TestALateClaimLeavesAWritingSuccessorAlone(t *testing.T) {
	d := newDatabase(t, plainItems)
	sink := postgres.Append[item](d.url, "items")
	heir := claim(t, sink, 2)
	heir.write(itemOf(0))
	_, err := open(t, sink, 1).Claim(lane)
	require.ErrorContains(t, err, "another task has claimed")
	heir.write(itemOf(1))
	assert.Empty(t, heir.log.String())
}

func TestAnotherSessionsLock(t *testing.T) {
	d := newDatabase(t, plainItems)
	other := &database{t: t, conn: connect(t, d.url)}
	const waiting = "EXISTS (SELECT FROM pg_locks WHERE relation = 'items'::regclass AND NOT granted)"

	t.Run("is waited for", func(t *testing.T) {
		c := claim(t, postgres.Append[item](d.url, "items"), 1)
		other.exec("BEGIN; LOCK items")
		done := c.begin(itemOf(0))
		d.await(waiting)
		other.exec("COMMIT")
		require.NoError(t, <-done)
	})
	t.Run("until the task ends", func(t *testing.T) {
		c := claim(t, postgres.Append[item](d.url, "items"), 2)
		other.exec("BEGIN; LOCK items")
		done := c.begin(itemOf(1))
		d.await(waiting)
		c.cancel()
		require.ErrorIs(t, <-done, context.Canceled)
	})
	t.Run("or patience does", func(t *testing.T) {
		_, err := open(t, postgres.Append[item](d.url, "items", postgres.Patience(300*time.Millisecond)), 3).Claim(lane)
		other.exec("COMMIT")
		assert.ErrorContains(t, err, "no success within 300ms")
		assert.False(t, isPermanent(err))
	})
	// The cancelled commit may have gone through, but only with its mark.
	d.requireItems(items(0, int(claim(t, postgres.Append[item](d.url, "items"), 4).mark.Position)))
}

func TestTasksRaceToCreateTheMarks(t *testing.T) {
	d := newDatabase(t, plainItems)
	var group sync.WaitGroup
	for i := range 8 {
		c := open(t, postgres.Append[item](d.url, "items"), 1)
		group.Go(func() {
			_, err := c.Claim(fmt.Sprint(i))
			assert.NoError(t, err)
		})
	}
	group.Wait()
	assert.Len(t, d.rows("reprise_marks"), 8)
}

func TestAWrongPasswordIsPermanentAndNotShown(t *testing.T) {
	d := newDatabase(t, plainItems)
	_, address, _ := strings.Cut(d.url, "@")
	_, err := open(t, postgres.Append[item]("postgres://reprise:hunter2@"+address, "items"), 1).Claim(lane)
	require.ErrorContains(t, err, "password authentication failed")
	assert.True(t, isPermanent(err))
	assert.NotContains(t, fmt.Sprintf("%+v", err), "hunter2")
}

// The server is told not to wait for its disk, so it would lose commits in a crash.
func TestAJobRidesOutServerRestarts(t *testing.T) {
	s := newServer(t)
	d := s.start()
	d.exec("ALTER ROLE reprise SET synchronous_commit = off")
	for _, mode := range []reprise.SinkCommit{reprise.CommitAtCheckpoints, reprise.CommitImmediately} {
		d.exec("SET synchronous_commit = on", "DROP TABLE IF EXISTS items", plainItems,
			"ALTER TABLE items ADD CHECK (current_setting('synchronous_commit') = 'on')")
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		log := new(logBuffer)
		cfg := reprise.DefaultConfig()
		cfg.SinkCommit, cfg.CheckpointInterval, cfg.RestartLimit, cfg.Logger = mode, 20*time.Millisecond, 0, log.logger()
		cfg.TemporaryState = true
		job := stream.NewJob("outage")
		input := host.NewInput[item](job, "input")
		input.Stream().To("items", postgres.Append[item](s.url, "items"))
		engine, err := reprise.Start(ctx, job, cfg)
		require.NoError(t, err)
		pushed := 0
		push := func() {
			for range 20 {
				require.NoError(t, input.Push(ctx, itemOf(pushed)))
				pushed++
			}
		}
		for _, signal := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGINT} {
			push()
			d.await(fmt.Sprintf("count(*) > %d FROM items", pushed-20))
			s.stop(signal)
			push()
			d = s.start()
		}
		require.NoError(t, input.End(ctx))
		require.NoError(t, engine.Wait())
		d.requireItems(items(0, pushed))
		assert.Contains(t, log.String(), "waiting for PostgreSQL")
		assert.NotContains(t, log.String(), ownPassword)
	}
}
